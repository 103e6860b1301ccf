// A bundle is copied about, so its secrets must be variables. No message here holds a value.
import type { Issue } from '../../job/issues.js';
import { leavesOf } from '../../job/leaves.js';
import { spelledSecrets } from '../../job/literal-secrets.js';
import type { Path } from '../../job/source-file.js';
import { isObject, type Json, type JsonObject } from '../../plugin/json.js';
import { STAND_IN, withStandIns } from './stand-ins.js';
import { ask, type Use } from './uses.js';

const PUBLIC_HEADER = /^(accept|content-type|user-agent)$/i;

/** An empty default holds nothing, so it is as good as none. */
function withoutEmptyDefaults(given: JsonObject): Json {
  return JSON.parse(JSON.stringify(given).replace(/(\$\{\w+):-\}/g, '$1}')) as Json;
}

/** Those that the plugin itself calls secrets, and that no variable is a part of. */
function declaredIn(use: Use): Path[] {
  const options = withStandIns(withoutEmptyDefaults(use.given), {});
  const secrets = (ask(use, 'secrets', options) ?? []).filter(
    (each) => /\w/.test(each) && !each.includes(STAND_IN),
  );
  const leaves = leavesOf(isObject(options) ? options : {}, use.at);
  return secrets
    .flatMap((secret) => {
      const whole = leaves.filter(({ text }) => text.trim() === secret);
      return whole.length > 0 ? whole : leaves.filter(({ text }) => text.includes(secret));
    })
    .map(({ path }) => path)
    .filter((path) => !PUBLIC_HEADER.test(String(path.at(-1))));
}

export function literalSecrets(data: JsonObject, uses: readonly Use[]): Issue[] {
  return [...spelledSecrets(data), ...uses.flatMap(declaredIn)].map((path) => ({
    path,
    message: 'holds a secret, which a bundle must not; put a ${VARIABLE} with no default in its place',
  }));
}
