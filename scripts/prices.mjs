// Writes providers/registry/table.json from two catalogues on npm. It needs node, npm and tar.
//
//	node scripts/prices.mjs
//
// pi-ai gives the models, their limits and their prices. genai-prices gives the changes of
// price that are announced for a later date. Where the two disagree, the script says so.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";

const VENDORS = ["anthropic", "openai", "google"];
// pi-ai gives OpenAI's large models the start of their dearer tier as a window. This is the real one.
const OPENAI_LARGE_WINDOW = 1_050_000;

const readJSON = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const scratch = mkdtempSync(join(tmpdir(), "prices-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** Unpacks a package's latest release, by its number: npm would prefer an older one that suits this node. */
function fetchPackage(name) {
  const cwd = mkdtempSync(join(scratch, "package-"));
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8" }).trim();
  const version = run("npm", "view", name, "dist-tags.latest");
  run("tar", "xzf", run("npm", "pack", "--silent", `${name}@${version}`));
  const root = join(cwd, "package");
  const { license, author, repository } = readJSON(root, "package.json");
  return { root, credit: { package: name, version, license, author, repository: repository.url } };
}

/** The catalogues give 0, or nothing, for a kind of token that has no rate of its own. */
function rates({ input, output, cacheRead, cacheWrite }) {
  return { input, output, cache_read: cacheRead || input, cache_write: cacheWrite || input };
}

function fromCatalogue(cost) {
  return { ...rates(cost), tiers: cost.tiers?.map((tier) => ({ above_tokens: tier.inputTokensAbove, ...rates(tier) })) };
}

function fromCalendar(prices) {
  const rate = (price, start) => price?.tiers?.findLast((tier) => tier.start <= start)?.price ?? price?.base ?? price;
  const above = (start) => ({
    inputTokensAbove: start,
    input: rate(prices.input_mtok, start), output: rate(prices.output_mtok, start),
    cacheRead: rate(prices.cache_read_mtok, start), cacheWrite: rate(prices.cache_write_mtok, start),
  });
  return fromCatalogue({ ...above(0), tiers: prices.input_mtok?.tiers?.map((tier) => above(tier.start)) });
}

/** A model's prices from the catalogue's date on, by genai-prices. All but the last have an end. */
function periods(vendor, id, date) {
  const listed = calendar.findProvider({ providerId: vendor }).models.find((model) => model.id === id)?.prices ?? [];
  const changes = Array.isArray(listed) ? listed : [{ prices: listed }];
  return changes.map(({ prices }, i) => {
    const end = changes[i + 1]?.constraint.start_date;
    return { ...fromCalendar(prices), until: end && `${end}T00:00:00Z` };
  }).filter(({ until }) => !until || until > date);
}

/** OpenAI caps the input at the window less the largest output. */
function inputLimit(vendor, { contextWindow, maxTokens, cost }) {
  if (vendor !== "openai") return contextWindow;
  return (contextWindow === cost.tiers?.[0].inputTokensAbove ? OPENAI_LARGE_WINDOW : contextWindow) - maxTokens;
}

const [catalogue, dated] = ["@earendil-works/pi-ai", "@pydantic/genai-prices"].map(fetchPackage);
const calendar = createRequire(import.meta.url)(join(dated.root, "dist/index.cjs"));
const data = join(catalogue.root, "dist/providers/data");
const date = readJSON(data, ".manifest.json").generatedAt.slice(0, 10) + "T00:00:00Z";

const lines = [];
for (const vendor of VENDORS) {
  for (const model of Object.values(readJSON(data, `${vendor}.json`)).flatMap(Object.values)) {
    // An open model that is free from its maker has a price elsewhere, under the same ID.
    if (model.type !== "chat" || !model.cost.input) continue;
    const [price, announced] = [fromCatalogue(model.cost), periods(vendor, model.id, date)];
    if (announced.length && !announced.some((other) => JSON.stringify({ ...other, until: undefined }) === JSON.stringify(price))) {
      console.warn(`${model.id}: pi-ai has ${JSON.stringify(price)}, and genai-prices ${JSON.stringify(announced)}`);
    }
    const entry = { window: inputLimit(vendor, model), max_output: model.maxTokens, prices: announced.length > 1 ? announced : [price] };
    lines.push(`${JSON.stringify(model.id)}: ${JSON.stringify(entry)}`);
  }
}

const list = (items) => items.map((item) => `    ${item}`).join(",\n");
writeFileSync(new URL("../providers/registry/table.json", import.meta.url), `{
  "generated_by": "scripts/prices.mjs",
  "date": "${date}",
  "sources": [\n${list([catalogue, dated].map(({ credit }) => JSON.stringify(credit)))}\n  ],
  "models": {\n${list(lines.sort())}\n  }
}\n`);
console.log(`${lines.length} models as of ${date.slice(0, 10)}`);
