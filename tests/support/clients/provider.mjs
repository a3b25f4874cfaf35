// A real OpenID provider on loopback. Its login form takes any name.
import Provider from "oidc-provider";

const { url, client, accessSeconds } = JSON.parse(process.argv[2]);
const grant_types = ["authorization_code", "refresh_token", "client_credentials"];

const isRegistered = ({ clientId }) => clientId !== client.client_id;

const provider = new Provider(url, {
  clients: [{ ...client, grant_types }],
  scopes: ["openid", "offline_access", "read", "write"],
  rotateRefreshToken: true,
  // MCP clients get a refresh token without asking for offline_access, as most issuers allow.
  issueRefreshToken: (_, asker, code) => isRegistered(asker) || code.scopes.has("offline_access"),
  ttl: { AccessToken: accessSeconds },
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource, asker) => ({
        scope: "read write",
        audience: resource.replace(/\?opaque$/, ""),
        accessTokenFormat: resource.endsWith("opaque") || isRegistered(asker) ? "opaque" : "jwt",
      }),
    },
  },
});
provider.on("grant.success", ({ oidc }) => console.log(`granted ${oidc.params.grant_type}`));
provider.listen(new URL(url).port, "127.0.0.1");
