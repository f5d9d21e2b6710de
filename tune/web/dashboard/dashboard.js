// The page of `tuned dashboard`. It asks its server again every few seconds.
/* global ExperimentView, SortableTable, card, data, element, note, shown */

const token = new URLSearchParams(location.search).get('token');

async function fetched(path, id = '') {
  const response = await fetch(`${path}?${new URLSearchParams({token, id})}`);
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(text), {hasEnded: response.status === 404});
  return text;
}

const kinds = ['cpus', 'gpus', 'memory_bytes'];
const gibibytes = (bytes) => Number((bytes / 2 ** 30).toPrecision(3));
const usedOn = (node, kind) => node.alive ? node.total[kind] - node.available[kind] : 0;
const sumOf = (rows, amountOf) =>
  Object.fromEntries(kinds.map((kind) => [kind, rows.reduce((sum, row) => sum + amountOf(row, kind), 0)]));

function described(amounts) {
  const parts = [[amounts.cpus, 'CPU'], [amounts.gpus, 'GPU'], [gibibytes(amounts.memory_bytes), 'GiB'],
    ...Object.entries(amounts.custom ?? {}).map(([name, amount]) => [amount, name])];
  return parts.filter(([amount]) => amount > 1e-6).map(([amount, unit]) => `${shown(amount)} ${unit}`).join(', ');
}

function bar(value, max, text) {
  return max > 0 ? element('span', {className: 'load'}, element('progress', {max, value}), text) : '';
}

function age(started) {
  if (started === null) return '';
  const seconds = Math.max(0, Date.now() / 1000 - started);
  const [unit, size] = [['h', 3600], ['min', 60]].find(([, each]) => seconds >= 2 * each) ?? ['s', 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

const column = (name) => ({title: name, value: (row) => row[name]});

function nodesTable() {
  const load = (title, kind, unit = (amount) => amount) => ({
    title,
    value: (node) => usedOn(node, kind),
    cell: (node) => bar(usedOn(node, kind), node.total[kind],
      `${shown(unit(usedOn(node, kind)))} / ${shown(unit(node.total[kind]))}`),
  });
  return new SortableTable([
    column('name'), {title: 'state', value: ({alive}) => alive ? 'alive' : 'lost'},
    load('CPUs', 'cpus'), load('GPUs', 'gpus'), load('GiB reserved', 'memory_bytes', gibibytes), column('address'),
    {title: 'labels', value: ({labels}) => Object.entries(labels).map((pair) => pair.join('=')).join(' ')},
  ], 'No node has joined.');
}

/** Only the admin is told of each user. Another sees their own share, and the rest as one. */
function sharesOf({users, jobs, nodes}) {
  const total = sumOf(nodes, (node, kind) => node.alive ? node.total[kind] : 0);
  const used = sumOf(nodes, usedOn);
  const own = sumOf(jobs, (job, kind) => job.holds?.[kind] ?? 0);
  const rows = users ?? [
    {name: data.user, weight: null, holds: own},
    {name: 'all others', weight: null, holds: sumOf([used], (all, kind) => Math.max(0, all[kind] - own[kind]))},
  ];
  const shareOf = (holds) => Math.max(...kinds.map((kind) => total[kind] > 0 ? holds[kind] / total[kind] : 0));
  return rows.map((row) => ({...row, share: shareOf(row.holds)}));
}

function sharesTable() {
  return new SortableTable([
    column('name'),
    {...column('share'), cell: ({share}) => bar(share, 1, `${Math.round(100 * share)}%`)},
    {title: 'holds', value: ({holds}) => described(holds)}, column('weight'),
  ], 'There are no users.');
}

function waitsTable() {
  const holders = (wait) => wait.holders.map(({user, holds}) => `${user} holds ${described(holds)}`);
  return new SortableTable([
    {title: 'what', value: ({kind, label}) => kind === 'task' ? 'tasks' : label},
    {title: 'count', value: ({ids}) => ids.length}, column('user'),
    {title: 'why', className: 'prose', value: (wait) => [wait.reason, ...holders(wait).slice(0, 5)].join('; ')},
  ], 'Nothing waits.');
}

class Dashboard {
  static #periodMs = 2000;

  #status = element('p', {id: 'status', className: 'note'});
  #nodes = nodesTable();
  #shares = sharesTable();
  #waits = waitsTable();
  #jobs = this.#jobsTable();
  #experiment = new ExperimentView();
  #experimentStatus = element('p', {className: 'note bad'});
  #logs = element('section', {id: 'logs', hidden: true});
  #chosen = {experiment: null, logs: null};
  #lastTexts = {};

  start() {
    document.body.append(element('h1', {}, 'tuned'), this.#status,
      card('nodes', 'Nodes', this.#nodes.root),
      element('div', {className: 'pair'}, card('shares', 'Shares by user', this.#shares.root),
        card('waits', 'Waiting work', this.#waits.root)),
      card('jobs', 'Jobs and experiments', this.#jobs.root), this.#logs,
      element('div', {id: 'experiment', style: 'margin-top: 28px'}, this.#experimentStatus, this.#experiment.root));
    this.#repeat(() => this.#showCluster());
    this.#repeat(() => this.#showExperiment());
    this.#repeat(() => this.#showLogs());
  }

  /** Each part on its own, so that a slow program holds up only its plots. */
  async #repeat(show) {
    if (!document.hidden) await show();
    setTimeout(() => this.#repeat(show), Dashboard.#periodMs);
  }

  /** Drawing again would lose what is selected or scrolled. */
  #isNew(part, text) {
    const isNew = this.#lastTexts[part] !== text;
    this.#lastTexts[part] = text;
    return isNew;
  }

  #choose(part, job) {
    this.#chosen[part] = job;
    delete this.#lastTexts[part];
    if (part === 'logs') {
      this.#showLogs();
    } else {
      this.#experiment.clear();
      this.#showExperiment();
    }
  }

  #jobsTable() {
    const button = (title, part, job) => element('button', {onclick: () => this.#choose(part, job)}, title);
    const buttons = (job) => element('span', {className: 'buttons'}, button('logs', 'logs', job),
      job.kind === 'experiment' && button('plots', 'experiment', job));
    return new SortableTable([
      {title: 'id', value: ({id}) => id.slice(0, 8)}, column('user'), column('kind'), column('name'),
      {title: 'age', value: ({started}) => -started, cell: ({started}) => age(started)},
      {title: 'holds', value: ({holds}) => holds && described(holds)}, column('waiting'), column('place'),
      {title: '', cell: buttons},
    ], 'Nothing of yours runs.');
  }

  async #showCluster() {
    try {
      const text = await fetched('cluster');
      Object.assign(this.#status, {className: 'note', textContent: `As ${data.user} sees it.`});
      const cluster = JSON.parse(text);
      this.#jobs.show(cluster.jobs);
      const live = cluster.jobs.find(({kind, place}) => kind === 'experiment' && place !== '');
      if (live && !this.#chosen.experiment) this.#choose('experiment', live);
      if (!this.#isNew('cluster', text)) return;
      this.#nodes.show(cluster.nodes);
      this.#shares.show(sharesOf(cluster));
      this.#waits.show(cluster.waits);
    } catch (error) {
      Object.assign(this.#status, {className: 'note bad', textContent: `Out of date: ${error.message}`});
    }
  }

  async #showExperiment() {
    const job = this.#chosen.experiment;
    if (!job) return;
    try {
      const text = await fetched('experiment', job.id);
      if (job !== this.#chosen.experiment) return;
      this.#experimentStatus.textContent = '';
      if (this.#isNew('experiment', text)) this.#experiment.show(JSON.parse(text));
    } catch (error) {
      if (job !== this.#chosen.experiment) return;
      if (error.hasEnded) this.#chosen.experiment = null;
      this.#experimentStatus.textContent = error.hasEnded ?
        `${job.name} has ended. All of it is in ${job.place}/report.html` : `Out of date: ${error.message}`;
    }
  }

  async #showLogs() {
    const job = this.#chosen.logs;
    if (!job) return;
    const text = await fetched('logs', job.id).catch((error) => JSON.stringify({lines: [], notes: [error.message]}));
    if (job !== this.#chosen.logs || !this.#isNew('logs', text)) return;
    const {lines, notes} = JSON.parse(text);
    const old = this.#logs.querySelector('pre');
    const isAtEnd = !old || old.scrollTop + old.clientHeight >= old.scrollHeight - 4;
    const scrolled = isAtEnd ? Number.MAX_SAFE_INTEGER : old.scrollTop;
    const output = element('pre', {}, lines.join('\n') || 'Nothing has been printed.');
    this.#logs.hidden = false;
    this.#logs.replaceChildren(element('h2', {}, `Logs of ${job.name}`), output, ...notes.map(note));
    output.scrollTop = Math.min(scrolled, output.scrollHeight);
  }
}

new Dashboard().start();
