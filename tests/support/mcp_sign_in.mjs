// Signs in with the official TypeScript client, and makes one call: node mcp_sign_in.mjs FOLDER URL ISSUER CLIENT ARGUMENTS
import { createRequire } from "node:module";

const [folder, url, issuer, client_id, args] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } = createRequire(`${folder}/`)("@modelcontextprotocol/client");
const rerouted = (to, init) => fetch(String(to).replace("https://login.microsoftonline.com", issuer), init);
const kept = {};
const authProvider = {
  redirectUrl: "http://127.0.0.1/callback",
  clientMetadata: { redirect_uris: ["http://127.0.0.1/callback"], token_endpoint_auth_method: "none" },
  clientInformation: () => ({ client_id }),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (state) => void (kept.discovery = state),
  redirectToAuthorization: async (to) => void (kept.back = (await rerouted(to, { redirect: "manual" })).headers.get("location")),
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider, fetch: rerouted });
const first = transport();
await new Client({ name: "test", version: "1" }).connect(first).catch((error) => kept.back || Promise.reject(error));
await first.finishAuth(new URL(kept.back).searchParams.get("code"));
const client = new Client({ name: "test", version: "1" });
await client.connect(transport());
console.log(JSON.stringify(await client.callTool({ name: "refund", arguments: JSON.parse(args) })));
await client.close();
