// The steps that test a MongoDB query on each document: `filter` and `route`.
import { z } from 'zod';
import type { TransformPlugin } from '../../src/plugin/index.js';
import { keepingNames } from '../common/bson/plain-names.js';
import { listComparisons } from '../common/read/comparisons.js';
import { compileCondition, conditionOption } from './query/condition.js';
import { needsOf } from './query/needs.js';
import { isDeletion, filterStep, mapRaw } from './rows.js';
import { addReadFields } from './shapes.js';

const filterOptions = z.strictObject({
  where: conditionOption.describe('A MongoDB query: Extended JSON, or text in shell syntax.'),
});

export const filter: TransformPlugin<z.output<typeof filterOptions>> = {
  kind: 'transform',
  description: 'Keeps the documents that match a condition.',
  options: filterOptions,
  needs: ({ where }) => needsOf(compileCondition(where).uses),
  create: ({ where }) => ({
    comparisons: listComparisons(where),
    describe: (input) => input,
    reads: (wanted) => addReadFields(wanted, compileCondition(where).paths),
    open: (input) => filterStep(compileCondition(where, input).test),
  }),
};

const OTHERWISE = 'otherwise';

const routeOptions = z.strictObject({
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

export const route: TransformPlugin<z.output<typeof routeOptions>> = {
  kind: 'transform',
  description: 'Sends each document to the first output whose condition it matches.',
  options: routeOptions,
  outputs: ({ routes }) => [...Object.keys(routes), OTHERWISE],
  optionalOutputs: [OTHERWISE],
  needs: ({ routes }) => needsOf(Object.values(routes).flatMap((each) => compileCondition(each).uses)),
  create: ({ routes: conditions }) => ({
    // A document takes any one of the routes, so they are alternatives.
    comparisons: listComparisons({ $or: Object.values(conditions) }),
    describe: (input) => input,
    reads: (wanted) =>
      addReadFields(
        wanted,
        Object.values(conditions).flatMap((each) => compileCondition(each).paths),
      ),
    open(input) {
      const outputs = Object.entries(conditions).map(([name, where]) => ({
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
