// An experiment, from the overview that tune/storage/tables/overview.cpp gives.
/* global Chart, SortableTable, axisOf, bestOverTime, card, element, facts, importanceBars,
   importances, learningCurves, metricAgainst, metricAxis, note, parallelCoordinates */
/* exported ExperimentView, showReport */

/** Adds the trials as objects, those that count by `ranked`, and an axis for what varies. */
function analysed(overview) {
  const trials = overview.trials.map((
    [id, state, value, counts, iteration, seconds, endedAt, node, params, isPartial]) =>
    ({id, state, value, counts, iteration, seconds, endedAt, node, params, isPartial}));
  const sign = overview.maximize ? -1 : 1;
  // The order of tune/analysis/best.hpp.
  const ranked = trials.filter(({counts}) => counts)
    .sort((one, other) => one.isPartial - other.isPartial || sign * (one.value - other.value));
  ranked.forEach((trial, rank) => {
    trial.standing = rank / ranked.length;
  });
  const axes = overview.parameters
    .map((parameter, index) => ({...axisOf(parameter, ranked.map(({params}) => params[index])), index}))
    .filter(({varies}) => varies);
  const shares = importances(axes, ranked);
  if (shares) {
    axes.forEach((axis, index) => {
      axis.importance = shares[index];
    });
    axes.sort((one, other) => other.importance - one.importance);
  }
  const byId = new Map(trials.map((trial) => [trial.id, trial]));
  const curves = overview.curves.map(({id, points}) => ({trial: byId.get(id), points}))
    .filter(({trial, points}) => trial && points.length > 1);
  const metric = metricAxis(overview.metric, ranked.map(({value}) => value), overview.maximize);
  return {...overview, trials, ranked, axes, curves, metric, hasImportance: shares !== null};
}

function summaryCard({name, states, unranked, refusal, trials, ranked, metric, maximize, parameters, confirmation}) {
  const maxParameters = 24;
  const total = Object.values(states).reduce((one, other) => one + other, 0);
  const counts = Object.entries(states).map(([state, count]) => `${count} ${state}`).join(', ');
  const sample = trials.length < total ? ` This page has ${trials.length}: the best, and a sample of the others.` : '';
  const earlier = unranked > 0 ? ` ${unranked} ran before a change, and are not ranked.` : '';
  const best = confirmation ? trials.find(({id}) => id === confirmation.trial) : ranked[0];
  const found = refusal ? note(`None: ${refusal}`) : best && facts([
    [confirmation ? `${metric.name} in the search` : `${maximize ? 'highest' : 'lowest'} ${metric.name}`, best.value],
    ['trial', best.id],
    ...parameters.map((parameter, index) => [parameter.name, best.params[index]])
      .filter(([, value]) => value !== null).slice(0, maxParameters),
  ]);
  return [
    element('h1', {}, name),
    note(total === 0 ? 'No trials yet.' : `${total} trials: ${counts}.${earlier}${sample}`),
    card('best', 'Best trial',
      found ?? note(`No ${unranked > 0 ? 'ranked ' : ''}trial has ended with a finite ${metric.name}.`),
      confirmation && element('p', {id: 'confirmation'}, confirmation.text)),
  ];
}

function failuresCard({failures}) {
  const cause = ({count, trials, error}) => [
    element('strong', {className: 'bad'}, count === 1 ? '1 trial' : `${count} trials`),
    ` (${trials.join(', ')}${count > trials.length ? ', …' : ''})`,
    element('pre', {}, error),
  ];
  return card('failures', 'Failures by cause',
    failures.length > 0 ? failures.flatMap(cause) : note('No trial failed.'));
}

function trialsTable({metric, parameters}) {
  const maxParameters = 100;
  const field = (title, name) => ({title, value: (trial) => trial[name]});
  return new SortableTable([
    field('trial', 'id'), field('state', 'state'), field(metric.name, 'value'),
    ...parameters.slice(0, maxParameters).map(({name}, index) => ({title: name, value: ({params}) => params[index]})),
    field('iteration', 'iteration'), field('seconds', 'seconds'), field('node', 'node'),
  ], 'No trials yet.');
}

/** One experiment. Its `root` must be in the document before it is shown. */
class ExperimentView {
  root = element('div', {});
  #charts = [];
  #undrawn = [];
  #table = null;

  show(overview) {
    const experiment = analysed(overview);
    const {ranked, trials} = experiment;
    this.#table ??= trialsTable(experiment);
    this.#table.show([...ranked, ...trials.filter(({counts}) => !counts)]);
    for (const chart of this.#charts) chart.destroy();
    this.root.replaceChildren(...summaryCard(experiment), ...this.#plotCards(experiment), failuresCard(experiment),
      card('trials', 'Trials', this.#table.root));
    this.#charts = this.#undrawn.splice(0).map(([canvas, configuration]) => new Chart(canvas, configuration));
  }

  /** Before it shows another experiment. */
  clear() {
    this.#table = null;
    for (const chart of this.#charts.splice(0)) chart.destroy();
    this.root.replaceChildren();
  }

  #plot(label, configuration) {
    const canvas = element('canvas', {role: 'img', ariaLabel: label});
    this.#undrawn.push([canvas, configuration]);
    return element('div', {className: 'plot'}, canvas);
  }

  #plotCards({ranked, axes, curves, metric, hasImportance}) {
    const maxAxes = 12;
    const maxScatters = 24;
    const tooFew = 'Too few trials have a result, or their parameters do not differ.';
    const plotCard = (id, title, configuration, otherwise = tooFew) =>
      card(id, title, configuration ? this.#plot(title, configuration) : note(otherwise));
    const first = axes.slice(0, maxAxes);
    const scatters = axes.slice(0, maxScatters).map((axis) =>
      this.#plot(`${metric.name} against ${axis.name}`, metricAgainst(axis, ranked, metric)));
    return [
      element('div', {className: 'pair'},
        plotCard('progress', 'Best value over time', ranked.length > 0 && bestOverTime(ranked, metric)),
        plotCard('curves', 'Learning curves', curves.length > 0 && learningCurves(curves, metric),
          `No trial has reported ${metric.name} more than once.`),
        plotCard('parallel', 'Parallel coordinates', axes.length > 0 && parallelCoordinates(first, ranked, metric)),
        plotCard('importance', 'Parameter importance', hasImportance && importanceBars(first))),
      card('scatters', `${metric.name} against each parameter`,
        axes.length > 0 ? element('div', {className: 'many'}, scatters) : note(tooFew),
        note('In all plots, orange is the best 5% of trials, blue the best 25%, and green a trial that runs. ' +
          'Of many trials or parameters, plots show the best and a sample.')),
    ];
  }
}

function showReport(overview) {
  const view = new ExperimentView();
  document.title = `${overview.name} · tuned`;
  document.body.append(view.root);
  view.show(overview);
}
