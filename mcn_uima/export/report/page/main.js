// Starts the page.

await restoreDecisions();
announceChange(true);
fill(
  document.querySelector("main"),
  [...sections.values()].map((section) => section.element),
);
visit(location.hash, { replace: true });
showNotice(
  countUnsaved()
    ? `Restored ${counted(decisions.size, "decision")} from this browser.`
    : "Choose with a click or 1 to 9, and accept with Enter. Type to search for a concept.",
);
