// Calls one tool through the official Tasks client. Prints the methods it sent, and the result.
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, tool, given] = process.argv.slice(2);
const protocolVersion = "2026-07-28";
const clientInfo = { name: "tasks-test", version: "1" };
const clientCapabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const methods = [];

// The package leaves the transport of this revision to its host.
async function rawDispatch({ method, params }) {
  if (method !== "tools/list") methods.push(method);
  const name = params.name ?? params.taskId;
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      "MCP-Protocol-Version": protocolVersion,
      "Mcp-Method": method,
      ...(name && { "Mcp-Name": name }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: methods.length, method, params }),
  });
  const { result, error } = await response.json();
  return error ? { kind: "error", error } : { kind: "result", result };
}

const client = new Client(clientInfo, { versionNegotiation: { mode: { pin: protocolVersion } } });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const session = createTaskSessionFromClient(client, {
  endpointId: url,
  rawDispatch,
  v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities },
});
const execution = await session.callTool(tool, JSON.parse(given));
const { outcome } = await execution.settle();
console.log(JSON.stringify([methods, resultFromTaskOutcome(outcome)]));
await session.close();
await client.close();
