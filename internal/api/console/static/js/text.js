// Turns values into words.

// Control characters, and those that change the direction of text.
const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

export const codePoint = (char) => `‹U+${char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`;

/** Spells out the characters that could hide or reorder their neighbours. */
export const showControls = (text) => text.replaceAll("\r\n", "\n").replace(CONTROLS, codePoint);

export const capital = (text) => text.replace(/^./, (first) => first.toUpperCase());

export const clip = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** The last line of some output, with the one before if the last is only a note such as an exit code. */
export function ending(text) {
  const lines = text.trimEnd().split("\n");
  return clip(lines.slice(lines.at(-1).startsWith("[") ? -2 : -1).join(" "), 200);
}

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const mills = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const count = (n) => whole.format(n);
export const short = (n) => brief.format(n);
export const dollars = (n) => (n > 0 && n < 0.01 ? mills : cents).format(n);
/** Words the cost of a usage or a goal. One that is unknown is never shown as $0.00. */
export function costOf({ cost_usd: usd, cost_unknown: unknown, output_tokens: written, free }) {
  if (usd > 0) return unknown ? `At least ${dollars(usd)}` : dollars(usd);
  return unknown || (written > 0 && !free) ? "Cost unknown" : dollars(0); // an earlier version did not mark an unpriced call
}
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const moment = (time) => day.format(new Date(time));
export const clock = (time) => hour.format(new Date(time));

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} d ago`;
}

/** As much of an ID as the command line shows, so that it can be pasted there. */
export const shortID = (id) => id.slice(0, 20);

export const totalTokens = (usage) => usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

export const textOf = (parts) => parts.filter((part) => part.type === "text").map((part) => part.text ?? "").join("\n\n");
