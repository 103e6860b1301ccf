import { z } from 'zod';
import { ESCAPE_LOGIN, hasAmbiguousLogin, type HookPlugin, option } from '../../src/plugin/index.js';
import { post } from './post.js';

const optionsSchema = z.strictObject({
  url: z
    .string()
    .trim()
    .refine(
      (text) => URL.canParse(text) && /^https?:$/.test(new URL(text).protocol),
      'must be an http or https URL',
    )
    .refine((text) => !hasAmbiguousLogin(text), `does not show where its host starts; ${ESCAPE_LOGIN}`)
    .describe('Where the JSON is posted. It is kept secret.'),
  headers: z
    .record(
      z.string(),
      option.text
        .transform((text) => text.trim())
        .refine((text) => /^[\t -~]*$/.test(text), 'must be one line of ASCII text'),
    )
    .refine(
      (headers) => Object.keys(headers).every((name) => /^[\w!#$%&'*+.^`|~-]+$/.test(name)),
      'has a key that is no header name',
    )
    .default({})
    .describe('More headers. Their values are kept secret.'),
});

/** Chat receivers read `<…>` as a link or a mention, and an error may quote a document. */
function plain(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

export const hook: HookPlugin<z.output<typeof optionsSchema>> = {
  kind: 'hook',
  description: 'Posts what happened to a URL.',
  options: optionsSchema,
  secrets({ url, headers }) {
    const { href, pathname, search } = new URL(url);
    // The last word of a value such as `Bearer TOKEN` is a secret by itself.
    const values = Object.values(headers).flatMap((value) => [value, value.split(' ').at(-1)!]);
    return [url, href, pathname + search, ...values];
  },
  create: ({ url, headers }) => ({
    call: (facts, { signal }) =>
      post(new URL(url), headers, JSON.stringify({ ...facts, text: plain(facts.text) }), signal),
  }),
};
