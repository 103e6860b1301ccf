// Translates `transformer`, which may name DataX's five built-in transformers and any of Tidemark's steps.
import { isObject } from '../../../plugin/helpers/json.js';
import { pluralize } from '../../../plugin/helpers/text.js';
import type { Options, Traced } from '../draft.js';
import type { Entry } from '../entry.js';
import type { Times } from './times.js';
import { noSuchPlugin } from './translator.js';

interface Transformer {
  /** The meaning of each item of `paras`, for messages. */
  paras: string[];
  step(paras: [Entry, Entry, Entry]): Options;
}

const OPERATORS = Object.fromEntries(
  ['>', '>=', '<', '<=', '=', '!=', 'like', 'not like'].map((each) => [each, each]),
);

const TRANSFORMERS: Record<string, Transformer> = {
  dx_substr: { paras: ['start', 'length'], step: ([start, length]) => ({ use: 'substring', start, length }) },
  dx_pad: {
    paras: ['l or r', 'length', 'text'],
    step: ([side, length, text]) => ({
      use: 'pad',
      side: side.as(side.choice({ l: 'left', r: 'right' })),
      length,
      text,
    }),
  },
  dx_replace: {
    paras: ['start', 'length', 'text'],
    step: ([start, length, text]) => ({ use: 'splice', start, length, text }),
  },
  dx_digest: {
    paras: ['md5 or sha1', 'toLowerCase or toUpperCase'],
    step: ([algorithm, letters]) => ({
      use: 'hashText',
      secret: 'none',
      algorithm: algorithm.as(algorithm.required().choice({ md5: 'md5', sha1: 'sha1' })),
      case: letters.as(letters.required().choice({ toLowerCase: 'lower', toUpperCase: 'upper' })),
    }),
  },
  dx_filter: {
    paras: ['operator', 'value'],
    step: ([operator, value]) => ({
      use: 'filterOut',
      operator: operator.as(operator.choice({ ...OPERATORS, '==': '=' })),
      value,
    }),
  },
};

const GROOVY =
  'is Groovy, which Tidemark cannot run. Write the code as a module, such as row.mjs with `export default (row) => ({ ...row, name: row.name.trim() });` (a row has its columns by name, and null drops it), and replace this transformer with { "name": "script", "parameter": { "file": "row.mjs" } }';

function translateStep(transformer: Entry, width: number | undefined, { stepOptions }: Times): Options {
  const [name, parameter] = [transformer.at('name').required(), transformer.at('parameter')];
  const text = name.text() ?? '';
  if (!text.startsWith('dx_')) {
    const keys = isObject(parameter.value) ? Object.keys(parameter.value) : [];
    return { use: name, ...Object.fromEntries(keys.map((key) => [key, parameter.at(key)])) };
  }
  const known = TRANSFORMERS[text];
  if (!known) {
    name.refuse(text === 'dx_groovy' ? GROOVY : noSuchPlugin(text, Object.keys(TRANSFORMERS)));
    return {};
  }

  const [index, paras] = [parameter.at('columnIndex').required(), parameter.at('paras')];
  if (width && Number(index.value) >= width)
    index.refuse(
      `must be below ${width}: it counts from 0, and the reader gives ${pluralize(width, 'value')}`,
    );
  const given = paras.all();
  if (given.length !== known.paras.length) {
    paras.refuse(`must be a list of ${known.paras.length} for ${text}: ${known.paras.join(', ')}`);
    return {};
  }
  return { ...known.step(given as [Entry, Entry, Entry]), index, ...stepOptions };
}

/** `width` is the number of the reader's values. `keepsWidth` is false if a step may add or remove values. */
export function translateSteps(
  list: Entry,
  width: number | undefined,
  times: Times,
): { steps: Traced[]; keepsWidth: boolean } {
  let keepsWidth = true;
  const steps = list.list().map((transformer) => {
    const step = translateStep(transformer, keepsWidth ? width : undefined, times);
    keepsWidth &&= TRANSFORMERS[transformer.at('name').text() ?? ''] !== undefined;
    return transformer.as(step);
  });
  return { steps, keepsWidth };
}
