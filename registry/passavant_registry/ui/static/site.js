// Every page works without this. It adds live traffic and a button to copy a secret.
"use strict";

const POLL_MILLISECONDS = 2000;

for (const button of document.querySelectorAll("[data-live]")) {
  const id = button.dataset.live;
  const isOn = () => button.getAttribute("aria-pressed") === "true";
  const isInUse = (part) => part.contains(document.activeElement) || !getSelection().isCollapsed;

  const refresh = async () => {
    const reply = await fetch(location.href);
    if (reply.status === 401) return location.reload(); // the session has ended
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(id);
    const shown = document.getElementById(id);
    if (fresh.innerHTML !== shown.innerHTML && isOn() && !isInUse(shown)) shown.replaceWith(fresh);
  };

  const poll = async () => {
    const isAway = isOn() && !document.hidden && (await refresh().then(() => false, () => true));
    button.classList.toggle("away", isAway);
    button.textContent = isAway ? "Reconnecting" : "Live";
    setTimeout(poll, POLL_MILLISECONDS);
  };

  button.hidden = false;
  button.addEventListener("click", () => button.setAttribute("aria-pressed", !isOn()));
  setTimeout(poll, POLL_MILLISECONDS);
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}
