// What a JavaScript module loads, as far as its text says.

/** In this order, so that a quote or a slash within one starts no other. */
const TOKEN = new RegExp(
  [
    /\/\/.*|\/\*[^]*?\*\//,
    /(?<=(?:[=(,:;!&|?{[]|\breturn)\s{0,8})\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\[\n])+\//,
    /'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\[^]|[^`\\])*`/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

// These look at code in which each text is its number in quotes.
const MODULE =
  /(?<![\w$.])(?:(?:from|import)\s*'(\d+)'|(?:import|require|require\.resolve)\s*\(\s*'(\d+)'\s*[,)])/g;
const COMPUTED = /(?<![\w$.])(?:import|require)\s*\((?!\s*'\d+'\s*[,)])/g;
const ASSET =
  /\bURL\s*\(\s*'(\d+)'\s*,\s*import\.meta\.url|(?:__dirname|import\.meta\.dirname)((?:\s*,\s*'\d+')+)\s*\)/g;

export interface Imports {
  /** Specifiers. */
  modules: string[];
  /** Paths that it builds from its own. */
  assets: string[];
  /** The lines that load something whose name is known only when they run. */
  computed: number[];
}

export function importsOf(source: string): Imports {
  const texts: string[] = [];
  const code = source.replace(TOKEN, (token) => {
    const lines = token.replace(/[^\n]/g, '');
    if (token.startsWith('/')) return ` ${lines}`;
    return /^`[^]*\$\{/.test(token) ? `_${lines}` : `'${texts.push(token.slice(1, -1)) - 1}'${lines}`;
  });
  const named = (pattern: RegExp): string[] =>
    [...code.matchAll(pattern)].map(([, one, other]) =>
      [...(one ?? other)!.matchAll(/\d+/g)].map(([index]) => texts[Number(index)]).join('/'),
    );
  return {
    modules: named(MODULE),
    assets: named(ASSET),
    computed: [...code.matchAll(COMPUTED)].map(({ index }) => code.slice(0, index).split('\n').length),
  };
}
