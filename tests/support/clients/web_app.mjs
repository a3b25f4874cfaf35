// A web app on an official TypeScript client, which redeems the code in its callback.
// `/connect?pause=MS` starts a new user's sign-in, and `/whoami` calls that tool with their tokens.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const [alias, url, port] = process.argv.slice(2);
const isV2 = alias.startsWith("client");
const { Client, StreamableHTTPClientTransport } = isV2
  ? await import(alias)
  : {
      ...(await import(`${alias}/client/index.js`)),
      ...(await import(`${alias}/client/streamableHttp.js`)),
    };

const redirectUrl = `http://127.0.0.1:${port}/callback`;
let user;
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "Web app",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
  },
  clientInformation: () => user.client,
  saveClientInformation: (client) => void (user.client = client),
  tokens: () => user.tokens,
  saveTokens: (tokens) => void (user.tokens = tokens),
  codeVerifier: () => user.verifier,
  saveCodeVerifier: (verifier) => void (user.verifier = verifier),
  discoveryState: () => user.discovery,
  saveDiscoveryState: (discovery) => void (user.discovery = discovery),
  invalidateCredentials: () => void (user.tokens = undefined),
  redirectToAuthorization: (address) => void (user.authorizationUrl = address),
};
const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

async function connect() {
  const client = new Client({ name: "transom-tests", version: "1" });
  await client.connect(transport());
  return client;
}

const routes = {
  async "/connect"(query, response) {
    user = { pause: Number(query.get("pause")), callbacks: [] };
    await connect().catch(() => {});
    response.writeHead(303, { Location: String(user.authorizationUrl) });
  },
  async "/callback"(query) {
    const redeem = () => transport().finishAuth(isV2 ? query : query.get("code"));
    const redeemed = sleep(user.pause).then(redeem);
    user.callbacks.push(redeemed);
    await redeemed;
    return "The app is connected";
  },
  async "/whoami"() {
    await Promise.all(user.callbacks);
    const result = await (await connect()).callTool({ name: "whoami", arguments: {} });
    return result.structuredContent.data.id;
  },
};

createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, redirectUrl);
  response.setHeader("Content-Type", "text/plain");
  response.end(await routes[pathname]?.(searchParams, response).catch(String));
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
