// Signs an official TypeScript client in, given only the URL. It prints `{open}` for the person and
// reads where their browser ended; after that, each line is the JSON of a call.
import { createInterface } from "node:readline";

const [alias, url, redirectUrl] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } = alias.startsWith("client")
  ? await import(alias)
  : {
      ...(await import(`${alias}/client/index.js`)),
      ...(await import(`${alias}/client/streamableHttp.js`)),
    };

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "TypeScript client",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
  },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  redirectToAuthorization: (open) => console.log(JSON.stringify({ open })),
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = () => new Client({ name: "transom-tests", version: "1" });

const first = transport();
await client()
  .connect(first)
  .catch((error) => {
    if (!kept.verifier) throw error;
  });
const answer = new URL((await lines.next()).value).searchParams;
await first.finishAuth(alias.startsWith("client") ? answer : answer.get("code"));

const signedIn = client();
await signedIn.connect(transport());
for await (const line of lines) {
  const result = await signedIn
    .callTool(JSON.parse(line))
    .catch((error) => ({ refused: error.message }));
  console.log(JSON.stringify({ result }));
}
