// Translates the regular expressions of MongoDB (PCRE) and Java into JavaScript's. A feature that JavaScript lacks is
// an error.

type Dialect = 'pcre' | 'java';

/** The members of the named character classes. Both dialects have these names, in upper or lower case. */
const CLASSES = new Map(
  Object.entries({
    lower: 'a-z',
    upper: 'A-Z',
    alpha: 'a-zA-Z',
    digit: '0-9',
    alnum: 'a-zA-Z0-9',
    xdigit: '0-9a-fA-F',
    punct: '!-/:-@\\[-`{-~',
    graph: '!-~',
    print: ' -~',
    blank: ' \\t',
    space: ' \\t-\\r',
    cntrl: '\\x00-\\x1f\\x7f',
    ascii: '\\x00-\\x7f',
  }),
);

const ESCAPED_CLASSES: Record<string, string> = {
  s: ' \\t-\\r',
  h: ' \\t\\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000',
  v: '\\n-\\r\\x85\\u2028\\u2029',
};

const LINE_ENDS: Record<Dialect, string> = { pcre: '\\n', java: '\\n\\r\\x85\\u2028\\u2029' };
const END = '(?![^])';
const TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[pP].|\\.|\[:\w+:\]|\[\^?\]?|\{\d+(?:,\d*)?\}|&&|./gsu;

const literal = (text: string): string =>
  Array.from(text, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`).join('');

/** Translates an escape sequence that is allowed both inside and outside a character class. */
function escape(token: string, inClass: boolean): string {
  const letter = token[1]!;
  const name = token.slice(2).replace(/^\{|\}$/g, '');
  if (letter === 'Q') return literal(token.slice(2).replace(/\\E$/, ''));
  if (letter === 'x' && name) return `\\u{${name}}`;
  if (!/[a-z\d]/i.test(letter)) return literal(token.slice(1));

  const isProperty = /p/i.test(letter);
  const isNegated = letter < 'a';
  const members = isProperty ? CLASSES.get(name.toLowerCase()) : ESCAPED_CLASSES[letter.toLowerCase()];
  if (members && !inClass) return `[${isNegated ? '^' : ''}${members}]`;
  if (members && !isNegated) return members;
  if (members && letter !== 'S') throw new Error(`${token} inside [] is not supported`);
  if (!isProperty) return token;
  const property = name.replace(/^Is/, '');
  return `\\${letter}{${/^([A-Z][a-z]?|Alphabetic|Letter|.*=.*)$/.test(property) ? '' : 'Script='}${property}}`;
}

/** With `isWhole`, the expression must match the whole text. */
export function compileRegex(pattern: string, options: string, dialect: Dialect, isWhole = false): RegExp {
  const [prefix = '', inline = ''] = /^\(\?([imsxu]+)\)/.exec(pattern) ?? [];
  const flags = options + inline;
  if (/[^imsxu]/.test(flags)) throw new Error(`the options ${flags} must be among i, m, s and x`);
  const ends = LINE_ENDS[dialect];
  const lastLine = `(?=(?:${dialect === 'java' ? '\\r\\n|' : ''}[${ends}])?${END})`;
  const outside: Record<string, string> = {
    '.': flags.includes('s') ? '[^]' : `[^${ends}]`,
    '^': flags.includes('m') ? `(?:^|(?<=[${ends}])(?=[^]))` : '^',
    $: flags.includes('m') ? `(?![^${ends}])` : lastLine,
    '\\A': '^',
    '\\z': END,
    '\\Z': lastLine,
    '\\R': `(?:\\r\\n|[${ESCAPED_CLASSES.v!}])`,
    '{': '\\{',
    '}': '\\}',
    ']': '\\]',
  };

  let source = '';
  let inClass = false;
  let inComment = false;
  for (const [token] of pattern.slice(prefix.length).matchAll(TOKEN)) {
    if (inComment || (flags.includes('x') && !inClass && /^[\s#]$/.test(token))) {
      inComment = token === '#' || (inComment && token !== '\n');
    } else if (!inClass && token in outside) source += outside[token]!;
    else if (token.length > 1 && token.startsWith('\\')) source += escape(token, inClass);
    else if (!inClass) {
      inClass = token.startsWith('[') && !token.startsWith('[:');
      source += inClass ? token.replace(']', '\\]') : token;
    } else if (dialect === 'java' && /^(\[|&&)/.test(token)) {
      throw new Error('a class within a class is not supported');
    } else {
      const isNamed = token.startsWith('[:');
      inClass = isNamed || !token.endsWith(']');
      source += (isNamed && CLASSES.get(token.slice(2, -2))) || token;
    }
  }
  try {
    // Compile the source alone first, because the group around it could hide an unmatched bracket.
    const regex = new RegExp(source, flags.includes('i') ? 'iu' : 'u');
    return isWhole ? new RegExp(`^(?:${source})$`, regex.flags) : regex;
  } catch (cause) {
    const reason = (cause as Error).message.split(': ').at(-1)!.toLowerCase();
    throw new Error(`/${pattern}/ is wrong or not supported (${reason})`, { cause });
  }
}
