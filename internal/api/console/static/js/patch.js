// Reads the patch that the node writes. Nothing here touches the document.

const HEADER = "diff --git ";
const KINDS = { "+": "added", "-": "removed", " ": "same" };

/** Gives the files, each with its lines and their numbers, and the node's remarks on what it left out. */
export function parsePatch(patch) {
  const [files, remarks] = [[], []];
  let file, at;
  // Every line of a file's content has a prefix, so none can pass for a header.
  for (const line of patch.split("\n")) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (line.startsWith(HEADER)) {
      files.push((file = { path: pathOf(line.slice(HEADER.length)), notes: [], lines: [], added: 0, removed: 0 }));
      at = undefined;
    } else if (line.startsWith("# ")) remarks.push(line.slice(2));
    else if (hunk) {
      at = { before: Number(hunk[1]), after: Number(hunk[2]) };
      file.lines.push({ kind: "hunk", text: line });
    } else if (at && line) addLine(file, at, line);
    else if (/^(new|deleted|old) (file )?mode /.test(line)) file.notes.push(line.replace(" mode 100644", ""));
    else if (line === "GIT binary patch") file.notes.push("binary");
  }
  return { files, remarks };
}

function addLine(file, at, line) {
  const kind = KINDS[line[0]];
  if (!kind) return void file.lines.push({ kind: "hunk", text: line });
  if (kind !== "same") file[kind]++;
  file.lines.push({ kind, text: line.slice(1), before: kind !== "added" && at.before++, after: kind !== "removed" && at.after++ });
}

/** The header names the path twice, as a/PATH and b/PATH, in quotes and with octal escapes unless it is plain ASCII. */
function pathOf(names) {
  const name = names.slice((names.length + 1) / 2);
  if (!name.startsWith('"')) return name.slice(2);
  const bytes = name.slice(3, -1).replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}
