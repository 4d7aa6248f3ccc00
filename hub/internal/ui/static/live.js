// Keeps the page current: asks for it again, and patches in what differs, so that focus,
// selection and scrolling stay where they are.

const main = document.querySelector("main");
const filter = () => document.getElementById("filter");

let timer;
let asking = new AbortController();
let shown;

async function refresh() {
  clearTimeout(timer);
  asking.abort();
  const { signal } = (asking = new AbortController());
  const began = performance.now();
  try {
    const response = await fetch(location.href, { signal });
    if (response.status === 403) throw new Error("the token is that of an earlier run");
    const html = await response.text();
    if (html !== shown) show(new DOMParser().parseFromString(html, "text/html"));
    shown = html;
    document.getElementById("lost").hidden = true;
  } catch {
    if (signal.aborted) return;
    document.getElementById("lost").hidden = false;
  }
  // A slow machine is asked less often, and a tab that is out of sight not at all.
  if (!document.hidden) timer = setTimeout(refresh, Math.max(1000, 4 * (performance.now() - began)));
}

function show(page) {
  const focused = document.activeElement.id;
  patch(main, page.querySelector("main"));
  document.title = page.title;
  // Rows move as their states change, and the focus goes with its row.
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  main.dispatchEvent(new Event("patched"));
}

function patch(node, wanted) {
  if (node === filter() || node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(wanted);

  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  const have = [...node.childNodes];
  const want = [...wanted.childNodes];
  want.forEach((child, i) => (have[i] ? patch(have[i], child) : node.append(child)));
  have.slice(want.length).forEach((child) => child.remove());
}

function applyFilter(event) {
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(filter())].filter(([, value]) => value));
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  refresh();
}

main.addEventListener("input", applyFilter);
main.addEventListener("submit", applyFilter);
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, 1000);
