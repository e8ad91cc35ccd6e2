// The review of a session: what it changed, beside the evidence and the result.

import { download, get, post } from "./api.js";
import { offerFor } from "./commands.js";
import { ask, openDialog, toast, toastFailure } from "./dialog.js";
import { diffOf, lineCounts } from "./diff.js";
import { button, empty, factList, fill, h, panel, redraw, setTitle } from "./dom.js";
import { poll } from "./link.js";
import { passage } from "./message.js";
import { parsePatch } from "./patch.js";
import { markdown } from "./rich.js";
import { headerOf, noSuchSession } from "./session.js";
import { placeOf, statusOf, subject, titleOf, why } from "./standing.js";
import { capital, clip, costOf, count, plural } from "./text.js";

const REFRESH_MS = 3000;
const MAX_SHOWN_BYTES = 8 << 20;

export function reviewPage(id, signal) {
  const [header, changes, facts] = [h("header"), h("div.changes", empty("Loading the changes…")), h("aside")];
  const page = h("div.review", header, changes, facts);
  let drawnFor;
  setTitle("Review");
  poll(async () => {
    const session = await get(`/session/${id}`, signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (signal.aborted) return;
    if (!session) return void fill(page, noSuchSession());
    setTitle(`Review: ${clip(titleOf(session), 60)}`);
    const version = [session.seq, statusOf(session)];
    redraw(header, version, () => headerOf(session, "Review", actionsOf(session)));
    redraw(facts, version, () => [evidenceOf(session), resultOf(session)]);
    // A session at work has a new event every moment, so its diff is read once a turn.
    const wanted = JSON.stringify([session.state === "idle" && session.seq, session.changes]);
    if (wanted === drawnFor) return;
    try {
      fill(changes, await changesOf(session, await download(`/session/${id}/diff`, signal)));
      drawnFor = wanted;
    } catch (error) {
      fill(changes, empty("The changes cannot be shown", h("p.problem", error.message)));
    }
  }, REFRESH_MS, signal);
  return page;
}

async function changesOf({ changes, goal, state }, patch) {
  const { files, remarks } = parsePatch(await patch.slice(0, MAX_SHOWN_BYTES).text());
  const listed = changes?.list ?? [];
  const checkFiles = new Set([...listed.filter((file) => file.check).map((file) => file.path), ...goal?.tests_changed ?? []]);
  const total = (name) => files.reduce((sum, file) => sum + file[name], 0);
  const warnings = [
    ...remarks,
    patch.size > MAX_SHOWN_BYTES && `Only the first ${MAX_SHOWN_BYTES >> 20} MiB are shown. Download the patch for the rest.`,
    state !== "idle" && "The session is still at work, so this may change.",
    files.length > 0 && !changes && "The files have not been compared since the last step, so check files are not marked.",
    changes?.files > listed.length && listed.at(-1)?.check && `Only the first ${count(listed.length)} check files are marked.`,
  ];
  return [
    warnings.map((warning) => warning && h("p.callout.paused", warning)),
    files.length === 0 ? empty("No files changed") : [
      h("h2", `${plural(files.length, "file")} changed`, lineCounts({ added: total("added"), removed: total("removed") })),
      diffOf(files, checkFiles),
    ],
  ];
}

function evidenceOf(session) {
  const { goal } = session;
  const { cause, detail } = why(session);
  return panel("Evidence",
    h(`div.verdict.${goal?.achieved && !goal.checked ? "paused" : statusOf(session)}`, h("strong", cause), h("p", detail)),
    factList([
      ["Check", goal && (goal.check ? passage("code", goal.check) : "None")],
      ["Before the work", { true: "The check failed", false: "The check passed already" }[goal?.failed_before]],
      ["Tests changed", goal?.tests_changed?.join(", ")],
      ["Verdict", goal?.last_reason && passage("p.prose", capital(goal.last_reason))],
      ["Cost", costOf(session.usage)],
      ["Folder", session.workdir && placeOf(session)],
    ]));
}

function resultOf({ result, repo }) {
  const name = repo?.replace(/(\.git)?\/*$/, "").split(/[/:]/).slice(-2).join("/");
  return result && panel("Result",
    factList([
      ["Repository", repo && h("code", { title: repo }, name)],
      ["Pushed to", result.branch && h("code", result.branch)],
      ["Commit", result.commit && h("code", result.commit)],
    ]),
    markdown(result.text),
    result.json !== undefined && passage("pre.output", JSON.stringify(result.json, null, 2)));
}

const actionsOf = (session) => [
  button("Download patch", () => downloadPatch(session).catch(toastFailure)),
  session.workdir && session.state === "idle" && offerFor(session)("revert", "Revert", revert),
];

async function downloadPatch(session) {
  const patch = await download(`/session/${session.id}/diff`);
  if (patch.size === 0) return toast("The session has changed no files.");
  const href = URL.createObjectURL(patch);
  h("a", { href, download: `${session.id}.patch` }).click();
  URL.revokeObjectURL(href);
}

function revert(session) {
  ask({
    title: "Revert the changes?",
    verb: "Revert",
    kind: "danger",
    content: [subject(session), h("p.note", "What the session changed in ", h("code", session.workdir), " is undone. Your own changes are kept.")],
    async send(_, key) {
      const { restored, removed, kept, more_kept: more, backup } = await post(`/session/${session.id}/revert`, undefined, key);
      if (kept.length > 0) {
        openDialog("Some files were left as they are", [
          h("ul.listing", kept.map(({ path, reason }) => h("li", h("code", path), h("small", reason))), more && h("li", `and ${count(more)} more`)),
          backup && h("p.note", "Their originals are on the node, in ", h("code", backup)),
        ]);
      }
      return `${plural(restored, "file")} restored, ${count(removed)} removed.`;
    },
  });
}
