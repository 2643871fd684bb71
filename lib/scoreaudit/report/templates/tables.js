// Sorting and search for each table marked data-page. Without scripts, the whole table simply shows.
for (const table of document.querySelectorAll("table[data-page]")) {
  const body = table.tBodies[0], rows = [...body.rows], headings = [...table.tHead.rows[0].cells];
  const words = new Map(rows.map(row => [row, [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase()]));
  const order = new Intl.Collator("en", { numeric: true });
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const search = make("input", { type: "search", placeholder: table.dataset.search, ariaLabel: table.dataset.search });
  const tally = make("span", { className: "muted", role: "status" });
  const more = make("button", { className: "more" });
  let limit = Number(table.dataset.page);

  const show = () => {
    const terms = search.value.toLowerCase().split(/\s+/);
    let found = 0;
    for (const row of rows) {
      row.hidden = !terms.every(term => words.get(row).includes(term));
      row.classList.toggle("later", !row.hidden && ++found > limit);
    }
    tally.textContent = found < rows.length ? `${found} of ${rows.length} match` : "";
    more.textContent = `Show all ${found.toLocaleString("en")}`;
    more.hidden = found <= limit;
  };

  headings.forEach((heading, column) => {
    const button = make("button", { textContent: heading.textContent });
    heading.replaceChildren(button);
    button.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort(({ cells: { [column]: one } }, { cells: { [column]: other } }) =>
        sign * (one.dataset.value ? one.dataset.value - other.dataset.value : order.compare(one.textContent, other.textContent)));
      body.replaceChildren();
      for (const row of rows) body.append(row);
      show();
    };
  });

  if (table.dataset.search) {
    const tools = make("div", { className: "tools" });
    tools.append(search, tally);
    table.parentElement.before(tools);
  }
  table.after(more);
  search.oninput = show;
  more.onclick = () => { limit = Infinity; show(); };
  show();
}
