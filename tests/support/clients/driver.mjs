// Drives an official TypeScript client: one `[method, params]` a line in, one reply a line out.
import { createInterface } from "node:readline";

const [alias, setup] = process.argv.slice(2);
const { url, headers, mode } = JSON.parse(setup);

const { Client, StreamableHTTPClientTransport } = alias.startsWith("client")
  ? await import(alias)
  : {
      ...(await import(`${alias}/client/index.js`)),
      ...(await import(`${alias}/client/streamableHttp.js`)),
    };

const negotiation = ["auto", "legacy"].includes(mode) ? mode : { pin: mode };
const options = mode ? { versionNegotiation: { mode: negotiation } } : {};
const client = new Client({ name: "transom-tests", version: "1" }, options);
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

const functions = {
  "tools/list": "listTools",
  "tools/call": "callTool",
  "resources/list": "listResources",
  "resources/templates/list": "listResourceTemplates",
  "resources/read": "readResource",
  "prompts/list": "listPrompts",
  "prompts/get": "getPrompt",
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  const reply = await client[functions[method]](params).then(
    (result) => ({ result }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(reply));
}
await client.close();
