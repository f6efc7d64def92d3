// One call with the official TypeScript client: node mcp_agent.mjs FOLDER URL KEY VERSION NAME ARGUMENTS
import { createRequire } from "node:module";

const [folder, url, key, version, name, args] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } = createRequire(`${folder}/`)("@modelcontextprotocol/client");
const mode = version >= "2026" ? { pin: version } : "legacy";
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
await client.listTools();
const progress = [];
const onprogress = ({ message }) => progress.push(message);
const result = await client.callTool({ name, arguments: JSON.parse(args) }, { onprogress });
console.log(JSON.stringify({ result, progress, version: client.getNegotiatedProtocolVersion() }));
await client.close();
