// A real OIDC provider. It prints its URL, then reads the UI's from standard input.
// Any password is right, and the login "NAME.GROUP" is in that group.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);

const ui = String(await once(process.stdin, "data")).trim();
const provider = new Provider(issuer, {
  clients: [{ client_id: "ui", client_secret: process.argv[2], redirect_uris: [`${ui}/sign-in/callback`] }],
  claims: { openid: ["sub"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => {
    const [name, group] = sub.split(".");
    return { accountId: sub, claims: () => ({ sub, name, groups: [group] }) };
  },
});
server.on("request", provider.callback());
console.log("ready");
process.stdin.on("end", () => process.exit()).resume();
