// Starts a server for the official TypeScript client, makes calls, and prints their results.
import { Client } from "client2";
import { StdioClientTransport } from "client2/stdio";

const { command, args, env, cwd, mode, calls } = JSON.parse(process.argv[2]);
const client = new Client({ name: "transom-tests", version: "1" }, { versionNegotiation: { mode } });
client.onerror = (error) => {
  console.error(error);
  process.exitCode = 1;
};
await client.connect(new StdioClientTransport({ command, args, env, cwd }));
await client.listTools();
const results = [];
for (const [name, given] of calls) results.push(await client.callTool({ name, arguments: given }));
console.log(JSON.stringify([client.getNegotiatedProtocolVersion(), results]));
await client.close();
