import { z } from 'zod';
import type { TransformPlugin } from '../../src/plugin/index.js';
import { comparisonsOf } from '../common/read/comparisons.js';
import { keepingNames } from '../common/bson/plain-names.js';
import { compileCondition, conditionOption } from './query/condition.js';
import { needsOf } from './query/needs.js';
import { isDeletion, mapRaw } from './rows.js';
import { reading } from './shapes.js';

const OTHERWISE = 'otherwise';

const options = z.strictObject({
  routes: keepingNames(z.record(z.string(), conditionOption))
    .superRefine((routes, context) => {
      const complain = (path: string[], message: string): void => {
        context.addIssue({ code: 'custom', path, message });
      };
      if (Object.keys(routes).length === 0) complain([], 'must name a route');
      for (const name of Object.keys(routes)) {
        if (name === OTHERWISE)
          complain([name], 'is the output for what matches no route, and takes no condition');
        // A name of digits would also lose its place in the order.
        if (!/^[A-Za-z_][\w-]*$/.test(name))
          complain([name], 'must start with a letter or _, and hold only those, digits and -');
      }
    })
    .describe(
      'Each output and its MongoDB query. The first that matches wins, and `otherwise` takes the rest.',
    ),
});

type Options = z.output<typeof options>;

const pathsOf = ({ routes }: Options): string[] =>
  Object.values(routes).flatMap((condition) => compileCondition(condition).paths);

export const route: TransformPlugin<Options> = {
  kind: 'transform',
  description: 'Sends each document to the first output whose condition it matches.',
  options,
  outputs: ({ routes }) => [...Object.keys(routes), OTHERWISE],
  optionalOutputs: [OTHERWISE],
  needs: ({ routes }) => needsOf(Object.values(routes).flatMap((each) => compileCondition(each).uses)),
  create: (given) => ({
    // A document takes any one of the routes, so they are alternatives.
    comparisons: comparisonsOf({ $or: Object.values(given.routes) }),
    describe: (input) => input,
    reads: (wanted) => reading(wanted, pathsOf(given)),
    open(input) {
      const outputs = Object.entries(given.routes).map(([name, where]) => ({
        name,
        ...compileCondition(where, input),
      }));
      return async (batch) => {
        const routes: string[] = [];
        const result = await mapRaw(batch, (document, row) => {
          const output = isDeletion(batch, row) ? undefined : outputs.find(({ test }) => test(document));
          routes.push(output?.name ?? OTHERWISE);
          return document;
        });
        return { ...result, routes };
      };
    },
  }),
};
