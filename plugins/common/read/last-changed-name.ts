// Which field names mean "when this document last changed". A part of a name proves nothing: passwordChangedAt
// and customer.updatedAt follow only some of a document's changes.

/** These words only say that the field is a time, or that it is about the whole document. */
const BEFORE = '(gmt|utc|date|time|datetime|timestamp|dt|ts|sys|system|db|row|record|doc|document)*';
const AFTER = '(at|on|when|date|time|stamp|dt|ts|utc|gmt|epoch|unix|ms|millis)';

const MEANINGS = [
  `(last)?(updated|modified|changed|mtime)${AFTER}*`,
  // Without a word for time, "update" is as likely to be a text or a flag.
  `(update|upd|modify|modification|mod)${AFTER}+`,
  '(gmt|date|time|dt|ts)(update|upd|modify|modification)',
  // Without "last", these often name an event of their own, as changeDate does in a service record.
  `last(update|upd|modify|modification|mod|change|edit|edited|write|written|save|saved)${AFTER}*`,
];
const LAST_CHANGED = new RegExp(`^${BEFORE}(${MEANINGS.join('|')})$`);

/** A sub-document with one of these names describes the document that holds it. */
const METADATA = /^(meta|metadata|audit|auditinfo|timestamps|sys|system)$/;

/** Whether the whole dotted path means "last changed", as updatedAt, gmt_modified and meta.lastModified do. */
export function meansLastChanged(path: string): boolean {
  const names = path
    .toLowerCase()
    .replace(/[\s_:@-]/g, '')
    .split('.');
  return LAST_CHANGED.test(names.pop()!) && names.every((name) => METADATA.test(name));
}
