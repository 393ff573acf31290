// On top of the default pack, under which a remote agent gets personal data redacted, and no secret.

@id("underwriter-sees-finances")
permit (principal == Agent::"broker", action == Action::"disclose",
        resource == Agent::"underwriter")
when { context.class == "FINANCIAL" };

@id("partners-see-last-digits")
permit (principal, action == Action::"mask", resource)
when { context.class == "CARD" && resource.labels.contains("partner") };
