const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { Server } = require("sdk132/server/index.js");
const { StreamableHTTPServerTransport } = require("sdk132/server/streamableHttp.js");
const { CallToolRequestSchema, ListToolsRequestSchema } = require("sdk132/types.js");
const { AjvJsonSchemaValidator } = require("sdk132/validation/ajv");

const url = JSON.parse(readFileSync("openapi.json")).servers[0].url;
const credential = { Authorization: process.env.API_AUTHORIZATION };
const tools = JSON.parse(readFileSync("tools.json"));
// The SDK's own example lets each request's server build a validator. Tuned, they share one.
const tuned = process.argv.includes("--tuned");
const jsonSchemaValidator = tuned ? new AjvJsonSchemaValidator() : undefined;

async function answerTo(name, args) {
  if (name === "echo") return JSON.stringify(args);
  const headers = { ...credential, "Content-Type": "application/json" };
  const response = await (name === "createItem"
    ? fetch(`${url}/items`, { method: "POST", headers, body: JSON.stringify(args) })
    : fetch(`${url}/reports/${args.size}`, { headers: credential }));
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.text();
}

// The SDK's stateless pattern is a server and a transport for each request.
createServer(async (request, response) => {
  const options = { capabilities: { tools: {} }, jsonSchemaValidator };
  const server = new Server({ name: "bench", version: "1" }, options);
  server.setRequestHandler(ListToolsRequestSchema, async () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const text = await answerTo(params.name, params.arguments);
    return { content: [{ type: "text", text }], structuredContent: JSON.parse(text) };
  });
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  response.on("close", () => server.close());
  await server.connect(transport);
  const body = await json(request).catch(() => null);
  await transport.handleRequest(request, response, body);
}).listen(Number(process.argv.at(-1)), "127.0.0.1");
