// A real OpenID provider on loopback. Its login form takes any name.
import Provider from "oidc-provider";

const { url, client } = JSON.parse(process.argv[2]);
const grant_types = ["authorization_code", "refresh_token", "client_credentials"];

new Provider(url, {
  clients: [{ ...client, grant_types }],
  scopes: ["openid", "offline_access", "read", "write"],
  rotateRefreshToken: true,
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({
        scope: "read write",
        audience: resource.replace(/\?opaque$/, ""),
        accessTokenFormat: resource.endsWith("opaque") ? "opaque" : "jwt",
      }),
    },
  },
}).listen(new URL(url).port, "127.0.0.1");
