// The parts of a page. Users' text only ever becomes a text node.
/* exported card, element, facts, note, shown, SortableTable, tickLabel */

/** Children are nodes, strings or arrays of these. Others, such as null, are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child instanceof Node || typeof child === 'string'));
  return made;
}

function card(id, title, ...children) {
  return element('section', {id}, element('h2', {}, title), ...children);
}

function note(text) {
  return element('p', {className: 'note'}, text);
}

/** A value as people read it: numbers to five digits, and nothing for null. */
function shown(value) {
  if (typeof value !== 'number') return value ?? '';
  if (Number.isSafeInteger(value)) return String(value);
  const short = Number(value.toPrecision(5));
  return Math.abs(short) < 1e-3 ? short.toExponential() : String(short);
}

/** An axis has no room for many zeros. */
function tickLabel(value) {
  return Math.abs(value) < 1e6 ? shown(value) : Number(value.toPrecision(5)).toExponential().replace('+', '');
}

/** Of [name, value] pairs. */
function facts(pairs) {
  const fact = ([name, value]) =>
    element('div', {}, element('dt', {}, name), element('dd', {}, shown(value)));
  return element('dl', {className: 'facts'}, pairs.map(fact));
}

/** Shows one page of its rows at a time, and keeps its order and page when they change. */
class SortableTable {
  static #pageSize = 25;
  static #collator = new Intl.Collator(undefined, {numeric: true});

  root = element('div', {});
  #columns;
  #whenEmpty;
  #rows = [];
  #column = null;
  #sign = 1;
  #page = 0;

  /** A column has a `title`, a row's `value(row)`, and optionally `cell(row)` and `className`. */
  constructor(columns, whenEmpty) {
    this.#columns = columns;
    this.#whenEmpty = whenEmpty;
  }

  show(rows) {
    this.#rows = [...rows];
    this.#sort();
  }

  #sort() {
    if (this.#column) {
      const {value} = this.#column;
      this.#rows.sort((one, other) => this.#compare(value(one), value(other)));
    }
    this.#draw();
  }

  /** What is missing comes last in either direction. */
  #compare(one, other) {
    if (one === null || other === null) return (one === null) - (other === null);
    const areNumbers = typeof one === 'number' && typeof other === 'number';
    return this.#sign * (areNumbers ? one - other : SortableTable.#collator.compare(one, other));
  }

  #heading(column) {
    if (!column.value) return element('th', {}, column.title);
    const onclick = () => {
      this.#sign = column === this.#column ? -this.#sign : 1;
      this.#column = column;
      this.#page = 0;
      this.#sort();
    };
    const order = this.#sign > 0 ? 'ascending' : 'descending';
    return element('th', {ariaSort: column === this.#column ? order : null},
      element('button', {onclick}, column.title));
  }

  #pager(first, last) {
    const turn = (title, step, disabled) => element('button', {
      disabled,
      onclick: () => {
        this.#page += step;
        this.#draw();
      },
    }, title);
    return element('p', {className: 'note buttons'}, turn('Previous', -1, first === 0),
      turn('Next', 1, last === this.#rows.length), `${first + 1} to ${last} of ${this.#rows.length}`);
  }

  #draw() {
    if (this.#rows.length === 0) {
      this.root.replaceChildren(note(this.#whenEmpty));
      return;
    }
    const size = SortableTable.#pageSize;
    this.#page = Math.min(this.#page, Math.ceil(this.#rows.length / size) - 1);
    const first = this.#page * size;
    const rows = this.#rows.slice(first, first + size);
    const cell = (row, column) => element('td', {className: column.className ?? ''},
      column.cell ? column.cell(row) : shown(column.value(row)));
    const line = (row) => element('tr', {}, this.#columns.map((column) => cell(row, column)));
    const table = element('table', {},
      element('thead', {}, element('tr', {}, this.#columns.map((column) => this.#heading(column)))),
      element('tbody', {}, rows.map(line)));
    const scrolled = this.root.firstChild?.scrollLeft ?? 0;
    this.root.replaceChildren(element('div', {className: 'scroll'}, table));
    this.root.firstChild.scrollLeft = scrolled;
    if (this.#rows.length > size) this.root.append(this.#pager(first, first + rows.length));
  }
}
