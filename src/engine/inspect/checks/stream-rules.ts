// The engine's rules for a whole stream. Plugins add their own through the findings that they return.
import { isToken } from '../../../plugin/changes.js';
import { cursorType } from '../../../plugin/cursor.js';
import type { Rule } from '../../../plugin/errors.js';
import { showCursor } from '../../../state/cursor/cursor-text.js';
import { formatEndpoint } from '../../../state/rules/endpoints.js';
import type { StreamFacts } from '../inspection.js';

export const STREAM_RULES: Rule<StreamFacts>[] = [
  {
    rule: 'state-damaged',
    level: 'warning',
    test: ({ saved }) =>
      saved.damage !== undefined && {
        message: saved.damage,
        fix: 'Some rows may be sent again. Check the disk.',
      },
  },
  {
    rule: 'state-incomplete',
    level: 'fatal',
    test: ({ state, isStateful, transforms }) =>
      state.lacksPluginState &&
      (isStateful || transforms.size > 0) &&
      (state.watermark !== null || state.plans.length > 0) && {
        message:
          "The state comes from its copy in the destination, which lacks what the job's steps or writers have remembered. Going on without that could give wrong rows.",
        fix: 'Run the job where its state file is. To let it move between hosts, set `state.copyPluginState: true` and run it there once. To start again from nothing, use `sync state reset`.',
      },
  },
  {
    rule: 'changes-initial',
    level: 'warning',
    test: ({ pipeline, saved: { state } }) =>
      pipeline.incremental?.changeStream &&
      state.identity?.initial != null &&
      !isToken(state.watermark) && {
        message: `A change stream covers the whole source, so the documents below the old \`initial\` are sent too, one by one.`,
        fix: 'If they are many, --full is faster.',
      },
  },
  {
    rule: 'reconcile-owed',
    level: 'warning',
    test: ({ state }) =>
      state.reconcilePending && {
        message: 'A load may have missed deletes, and the comparison of keys after it has not succeeded yet.',
        fix: 'Each run tries it. If it would delete too many rows, use `sync verify --repair --force`.',
      },
  },
  {
    rule: 'deletes-filtered',
    level: 'warning',
    test: ({ pipeline: { deletes, incremental }, stream: { filter } }) =>
      !incremental?.changeStream &&
      deletes?.field !== undefined &&
      filter?.split(/[^\p{L}\d_.$-]+/u).includes(deletes.field) && {
        message: `The filter tests ${deletes.field}. A deleted document that it leaves out is never read, so its row stays until the audit finds it. It stays for ever unless hard deletes are mirrored.`,
        fix: `Take ${deletes.field} out of the filter: \`deletes\` keeps those documents out of the table.`,
      },
  },
  {
    rule: 'cursor-type',
    level: 'fatal',
    test: ({ state: { watermark }, survey: { cursor } }) =>
      watermark !== null &&
      !isToken(watermark) &&
      cursor !== undefined &&
      cursorType(watermark) !== cursor.type && {
        message: `The watermark is a ${cursorType(watermark)}, but the cursor ${cursor.field} is a ${cursor.type}.`,
        fix: 'Start again with `sync state reset`.',
      },
  },
  {
    rule: 'change-stream-left',
    level: 'fatal',
    test: ({ state: { watermark }, pipeline }) =>
      isToken(watermark) &&
      !pipeline.incremental?.changeStream && {
        message: `The watermark is ${showCursor(watermark)}, but the job no longer follows a change stream.`,
        fix: `Put \`changeStream: true\` back, ${pipeline.incremental ? "give the cursor a watermark with `sync state set` and the job's file, " : ''}or start again with \`sync state reset\`.`,
      },
  },
  {
    rule: 'follow-full-copy',
    level: 'fatal',
    test: ({ pipeline, stream, options }) =>
      options.follow &&
      !pipeline.incremental && {
        message: `--follow would copy all of ${stream.name} again and again.`,
        fix: 'Give it `incremental`, or leave it to a job with a schedule.',
      },
  },
  {
    rule: 'cannot-resume',
    level: 'warning',
    test: ({ stream: { source, resumeHazard }, thorough }) =>
      thorough &&
      resumeHazard !== undefined && {
        message: `An interrupted read of ${source.name} starts again from its beginning, since ${resumeHazard}.`,
        fix: 'That takes longer, and loses no row. Where the reader takes a `key`, give it one.',
      },
  },
  {
    rule: 'output-unused',
    level: 'fatal',
    test: ({ pipeline }) =>
      pipeline.flow.flatMap(({ name, unusedOutputs }) =>
        unusedOutputs.map((output) => ({
          message: `No node takes ${name}.${output}, so its documents would not be copied.`,
          fix: 'Name it in the `inputs` of a node.',
        })),
      ),
  },
  {
    rule: 'destination-twice',
    level: 'fatal',
    test({ targets }) {
      const places = targets.map(({ destination }) => formatEndpoint(destination.endpoint));
      return places.flatMap((place, index) => {
        const first = places.indexOf(place);
        if (first === index) return [];
        return {
          message: `\`${targets[first]!.node.name}\` and \`${targets[index]!.node.name}\` would both write this stream to ${place}.`,
          fix: 'Make them one node with both `inputs`.',
        };
      });
    },
  },
];
