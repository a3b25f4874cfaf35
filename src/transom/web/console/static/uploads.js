// Uploads through `create_upload`. A form holds a placeholder id for a file until its call is sent.

import { callTool, putFile, randomId } from "./api.js";
import { parse } from "./json.js";

const CREATE_UPLOAD = { name: "create_upload", inputSchema: {} };
const chosen = new Map();
// An upload belongs to the key that made it.
addEventListener("keychange", () => chosen.forEach((entry) => delete entry.upload));

/** The file argument that stands for `file`. */
export function standIn(file) {
  const upload = `chosen-${randomId()}`;
  chosen.set(upload, { file });
  return { filename: file.name, mediaType: file.type || undefined, upload };
}

/** Uploads the files that `args` names, once each so that a retry repeats its arguments. */
export async function withUploads(server, args) {
  for (const [name, entry] of chosen) {
    if (!args.includes(`"${name}"`)) continue;
    entry.upload ??= await sent(server, entry.file);
    args = args.replaceAll(`"${name}"`, JSON.stringify(entry.upload));
  }
  return args;
}

/** Forgets an answered call's uploads, which may expire, so that the next call uploads again. */
export function forgetUploads(args) {
  for (const [name, entry] of chosen) if (args.includes(`"${name}"`)) delete entry.upload;
}

async function sent(server, file) {
  const result = await callTool(server, CREATE_UPLOAD, "{}");
  const answer = parse(result.content[0].text);
  if (result.isError) throw new Error(answer.detail);
  const { upload, url } = answer.data ?? answer;
  await putFile(url, file).catch((error) => {
    // The server's own words name a setting.
    const refusal = refusalsOf(file)[error.status];
    throw refusal ? new Error(refusal) : error;
  });
  return upload;
}

const refusalsOf = ({ name }) => ({
  413: `${name} is too large. Choose a smaller file.`,
  507: `There is no room for ${name}. Choose a smaller file, or try again in a few minutes.`,
});
