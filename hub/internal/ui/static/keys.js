// The map is one stop for Tab, and the arrow keys move within it. "/" goes to the filter.

const links = (row) => [...row.querySelectorAll("a")];

// neighbour returns the link that a key leads to, stepping over empty cells.
function neighbour(link, key) {
  const cell = link.closest("td, th");
  const across = links(cell.parentElement);
  const down = [...cell.closest("table").rows].map((row) => row.cells[cell.cellIndex].querySelector("a")).filter(Boolean);
  const step = (list, by) => list[Math.min(Math.max(list.indexOf(link) + by, 0), list.length - 1)];
  return {
    ArrowLeft: step(across, -1),
    ArrowRight: step(across, 1),
    ArrowUp: step(down, -1),
    ArrowDown: step(down, 1),
    PageUp: step(down, -15),
    PageDown: step(down, 15),
    Home: across[0],
    End: across.at(-1),
  }[key];
}

// holdTabStop makes the focused link the map's only stop, so that Tab leaves the map.
function holdTabStop() {
  const link = document.activeElement.closest("#map a");
  if (!link) return;
  for (const stop of document.querySelectorAll('#map a:not([tabindex="-1"])')) stop.tabIndex = -1;
  link.tabIndex = 0;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const link = event.target.closest("#map a");
  const next = event.key === "/" ? document.getElementById("name") : link && neighbour(link, event.key);
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
document.addEventListener("focusin", holdTabStop);
document.querySelector("main").addEventListener("patched", holdTabStop);
