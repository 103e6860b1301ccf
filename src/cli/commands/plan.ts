import { type ExplainedPlan, planJob, type PlanResult } from '../../engine/commands/plan.js';
import { RUN_NAMES } from '../../engine/runtime/result.js';
import { pluralize } from '../../plugin/helpers/text.js';
import { cursorText } from '../../state/cursor/cursor-text.js';
import { define, type Register } from '../command.js';
import { EXIT } from '../call.js';
import { findingsText, hasFatal } from '../output/findings.js';
import { type Fact, facts, indented, number, windowText } from '../output/format.js';
import { chainText, logicalText, mermaid } from '../output/graph.js';
import { invocationOf, JOB_HELP } from '../job-argument.js';
import { addScopeFlags, type RunFlags, runOptions } from '../flags/run-flags.js';

const MOST_TASKS_SHOWN = 6;

function planText(plan: ExplainedPlan): string[] {
  const { tasks, window, statements } = plan;
  const shown =
    tasks.length > MOST_TASKS_SHOWN ? [...tasks.slice(0, MOST_TASKS_SHOWN - 1), tasks.at(-1)!] : tasks;
  return [
    facts([
      ['copies', `${plan.source} -> ${plan.destination}`],
      [
        'kind',
        plan.resumed ? `the unfinished ${RUN_NAMES[plan.kind]}, and then what is new` : RUN_NAMES[plan.kind],
      ],
      ['watermark', cursorText(plan.watermark)],
      ['window', windowText(window)],
      ['bound', window.bound !== null && cursorText(window.bound)],
      [
        'work',
        plan.kind === 'changes'
          ? 'what the change stream holds'
          : `about ${pluralize(plan.estimatedDocuments, 'document')} in ${pluralize(tasks.length, 'task')}`,
      ],
      [
        'each task',
        `${chainText(plan.chain)}${tasks.length > 1 ? `; ${Math.min(plan.channels, tasks.length)} at once` : ''}`,
      ],
      ...shown.flatMap((task): Fact[] => [
        [
          `task ${tasks.indexOf(task) + 1}`,
          `about ${number(task.estimatedDocuments)}, by ${task.index === null ? 'no index' : `the index ${task.index}`}${task.phase > 0 ? ', after the others' : ''}`,
        ],
        ['', task.query],
      ]),
      ['DDL', statements.length === 0 && 'none'],
    ]),
    ...statements.map((statement) => `\n${indented(`${statement};`, '  ')}`),
  ];
}

function text({ job, nodes, findings, streams }: PlanResult): string {
  return [
    [job, logicalText(nodes), ...findingsText(findings)],
    ...streams.map((stream) => [
      `${job}, stream ${stream.stream}`,
      ...(stream.kind ? planText(stream) : []),
      ...findingsText(stream.findings),
    ]),
  ]
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

export const plan: Register = (parent) => {
  const command = parent
    .command('plan')
    .description('show what the next run would do; changes nothing')
    .argument('<job>', JOB_HELP.file)
    .option('--mermaid', 'print the logical and the physical graph as a Mermaid diagram');
  define<RunFlags & { mermaid?: boolean }>(addScopeFlags(command), async (call) => {
    const result = await planJob(await invocationOf(call, call.args[0]!, runOptions(call.flags)));
    const diagram = call.flags.mermaid ? mermaid(result) : undefined;
    call.terminal.result({ ...result, mermaid: diagram }, () => diagram ?? text(result));
    return [result, ...result.streams].some(({ findings }) => hasFatal(findings))
      ? EXIT.refused
      : EXIT.success;
  });
};
