// Runs on a wide screen, and returns a function that lists what a narrow one has lost since.
() => {
  const PARTS = "td, tbody th, button, a[href], input, select, textarea, summary";
  // On a phone the console shows one pane at a time, and links lead from each to the other.
  const OTHER_PANE = ".split.open > .index, .split:not(.open) > .detail";
  const SMALLEST = 4;

  const isShown = (element) => {
    const { width, height } = element.getBoundingClientRect();
    const isVisible = element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
    return isVisible && width >= SMALLEST && height >= SMALLEST;
  };
  const isEmptyCell = (element) => element.matches("td, th") && !element.innerText.trim();
  const shown = (selector) => [...document.querySelectorAll(selector)].filter(isShown);
  const parts = () =>
    shown(PARTS).filter((each) => !isEmptyCell(each) && !each.closest(OTHER_PANE));
  const [wideParts, wideHeadings] = [parts(), shown("thead th")];

  const isOffScreen = (element) => {
    const { left, right } = element.getBoundingClientRect();
    return left < -1 || right > document.documentElement.clientWidth + 1;
  };

  /** Whether its own text overflows it, or an ancestor cuts it off. Scrolling down is no fault. */
  const isClipped = (element) => {
    const holdsText = element.matches("td, th, button");
    if (holdsText && element.scrollWidth > element.clientWidth + 1) return true;
    const own = element.getBoundingClientRect();
    for (let outer = element.parentElement; outer !== document.body; outer = outer.parentElement) {
      const [box, style] = [outer.getBoundingClientRect(), getComputedStyle(outer)];
      const isOutBeside = own.left < box.left - 1 || own.right > box.right + 1;
      const isOutBelow = own.top < box.top - 1 || own.bottom > box.bottom + 1;
      if (style.overflowX !== "visible" && isOutBeside) return true;
      if (["hidden", "clip"].includes(style.overflowY) && isOutBelow) return true;
      if (style.overflowY !== "visible" || style.position === "fixed") return false;
    }
    return false;
  };

  /** The cells that have lost their heading. A row's first cell and its buttons need no label. */
  const unlabelled = (heading) =>
    [...heading.closest("table").querySelectorAll(":scope > tbody > tr")]
      .filter((row) => heading.cellIndex && row.cells.length === heading.parentElement.cells.length)
      .map((row) => row.cells[heading.cellIndex])
      .filter((cell) => !isEmptyCell(cell) && !cell.querySelector("button, .button"))
      .filter((cell) => ["none", '""'].includes(getComputedStyle(cell, "::before").content));

  return () => {
    const { scrollWidth, clientWidth } = document.documentElement;
    const found = {
      hidden: wideParts.filter((each) => each.isConnected && !isShown(each)),
      "off the screen": parts().filter(isOffScreen),
      clipped: parts().filter(isClipped),
      "without its heading": wideHeadings.filter((each) => !isShown(each)).flatMap(unlabelled),
    };
    const faults = Object.entries(found).flatMap(([fault, elements]) =>
      elements.map((each) => `${fault}: ${each.outerHTML.slice(0, 120)}`),
    );
    return scrollWidth > clientWidth ? [`scrolls sideways: ${scrollWidth} px`, ...faults] : faults;
  };
};
