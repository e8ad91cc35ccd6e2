// The reader's place on the board. It is kept in the history entry, so that Back returns to it.

export function keepPlace(board) {
  const place = history.state ?? { limits: {} };
  const titles = () => [...board.querySelectorAll(".row .title")];
  const focus = (title) => title?.focus({ preventScroll: true });
  let returning = Boolean(history.state);

  function note({ target }) {
    const title = target.closest(".row")?.querySelector(".title");
    Object.assign(place, { top: scrollY, index: title && titles().indexOf(title), href: title?.href });
    history.replaceState(place, "");
  }
  board.addEventListener("focusin", note);
  board.addEventListener("click", note);

  /** Call it after each drawing. If the row that had the focus has gone, the one in its place gets it. */
  function restore() {
    if (!board.isConnected || titles().length === 0) return;
    if (returning) {
      returning = false;
      scrollTo(0, place.top);
      focus(titles().find((title) => title.href === place.href));
    } else if (document.activeElement === document.body && place.index >= 0) focus(titles()[place.index] ?? titles().at(-1));
  }
  return { limits: place.limits, restore };
}
