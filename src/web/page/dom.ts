// Views build fresh elements, and `patch` brings the page in line with them. A string is never parsed as HTML.
export type Child = Node | string | false | null | undefined | Child[];

/** `data-key` names an element among its siblings, so that it survives when they come, go or move. */
type Attributes = Record<string, string | number | undefined>;

function toNodes(child: Child): Node[] {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (!child) return [];
  return [typeof child === 'string' ? new Text(child) : child];
}

function fill(element: Element, attributes: Attributes, children: Child): Element {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
  element.append(...toNodes(children));
  return element;
}

export function h(tag: keyof HTMLElementTagNameMap, attributes: Attributes, ...children: Child[]): Element {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: keyof SVGElementTagNameMap, attributes: Attributes, ...children: Child[]): Element {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Maps nodes by their identity: their `data-key`, or else their tag, first class and order. */
function byIdentity(nodes: Iterable<Node>): Map<string, Node> {
  const counts = new Map<string, number>();
  return new Map(
    [...nodes].map((node) => {
      const key = node instanceof Element ? (node.getAttribute('data-key') ?? node.classList.item(0)) : null;
      const kind = `${node.nodeName} ${key ?? ''}`;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${counts.get(kind)!} ${kind}`, node];
    }),
  );
}

function update(node: Node, wanted: Node): Node {
  if (node instanceof Element && wanted instanceof Element) {
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes)
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patch(node, [...wanted.childNodes]);
  } else if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
  return node;
}

function isInUse(node: Node): boolean {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/** Changes only what differs, which keeps the reader's scroll position, selection and focus. */
export function patch(parent: Element, children: Child): void {
  const present = byIdentity(parent.childNodes);
  const wanted = byIdentity(toNodes(children));
  for (const [identity, node] of present) if (!wanted.has(identity)) parent.removeChild(node);

  let next = parent.firstChild;
  for (const [identity, fresh] of wanted) {
    const old = present.get(identity);
    const node = old ? update(old, fresh) : fresh;
    // Moving a node drops its focus and selection, so the nodes before it are moved instead.
    while (next && next !== node && isInUse(node)) {
      const aside = next;
      next = next.nextSibling;
      aside.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
