// What the search box means.

const LABEL = /^[^=]+=./;
const ID = /^[0-9a-f]{6,32}$/;

/**
 * Gives a test for the fleet's items. Each word has to match. NAME=VALUE matches that label exactly, as on the
 * command line, if any session has a label of that name. An ID matches by its start, and anything else is text.
 */
export function matcher(query, items) {
  const tests = query.split(/[\s…]+/).filter(Boolean).map((word) => {
    const [name] = word.split("=");
    if (LABEL.test(word) && items.some(({ session }) => Object.hasOwn(session.labels ?? {}, name))) return (item) => item.labels.includes(word);
    const text = word.toLowerCase();
    const id = text.startsWith("ses_") ? text : ID.test(text) && `ses_${text}`;
    return (item) => item.text.includes(text) || (id && item.session.id.startsWith(id));
  });
  return (item) => tests.every((test) => test(item));
}
