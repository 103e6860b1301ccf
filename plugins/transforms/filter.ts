// The steps that test a MongoDB query on each document: `filter` and `route`.
import type { Document } from 'bson';
import { z } from 'zod';
import type { TransformPlugin } from '../../src/plugin/index.js';
import { keepingNames } from '../common/bson/plain-names.js';
import { listComparisons } from '../common/read/comparisons.js';
import { addIssue } from './options.js';
import { compileCondition, conditionOption } from './query/condition.js';
import { needsOf, type OperatorUse } from './query/needs.js';
import { isDeletion, filterStep, mapRaw } from './rows.js';
import { addReadFields } from './shapes.js';

const listUses = (conditions: Document[]): OperatorUse[] =>
  conditions.flatMap((each) => compileCondition(each).uses);
const listPaths = (conditions: Document[]): string[] => listUses(conditions).map(({ path }) => path);

const filterOptions = z.strictObject({
  where: conditionOption.describe('A MongoDB query: Extended JSON, or text in shell syntax.'),
});

export const filter: TransformPlugin<z.output<typeof filterOptions>> = {
  kind: 'transform',
  description: 'Keeps the documents that match a condition.',
  options: filterOptions,
  filterOptions: ['where'],
  needs: ({ where }) => needsOf(listUses([where])),
  create: ({ where }) => ({
    comparisons: listComparisons(where),
    describe: (input) => input,
    reads: (wanted) => addReadFields(wanted, listPaths([where])),
    open: (input) => filterStep(compileCondition(where, input).test),
  }),
};

const OTHERWISE = 'otherwise';

const routeOptions = z.strictObject({
  routes: keepingNames(z.record(z.string(), conditionOption))
    .superRefine((routes, context) => {
      if (Object.keys(routes).length === 0) addIssue(context, [], 'must name a route');
      for (const name of Object.keys(routes)) {
        if (name === OTHERWISE)
          addIssue(context, [name], 'is the output for what matches no route, and takes no condition');
        // A name of digits would also lose its place in the order.
        if (!/^[A-Za-z_][\w-]*$/.test(name))
          addIssue(context, [name], 'must start with a letter or _, and hold only those, digits and -');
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
  filterOptions: ['routes'],
  outputs: ({ routes }) => [...Object.keys(routes), OTHERWISE],
  optionalOutputs: [OTHERWISE],
  needs: ({ routes }) => needsOf(listUses(Object.values(routes))),
  create: ({ routes: conditions }) => ({
    // A document takes any one of the routes, so they are alternatives.
    comparisons: listComparisons({ $or: Object.values(conditions) }),
    describe: (input) => input,
    reads: (wanted) => addReadFields(wanted, listPaths(Object.values(conditions))),
    open(input) {
      const names = Object.keys(conditions);
      const tests = Object.values(conditions).map((where) => compileCondition(where, input).test);
      return async (batch) => {
        const routes: string[] = [];
        const result = await mapRaw(batch, (document, row) => {
          const index = isDeletion(batch, row) ? -1 : tests.findIndex((test) => test(document));
          routes.push(names[index] ?? OTHERWISE);
          return document;
        });
        return { ...result, routes };
      };
    },
  }),
};
