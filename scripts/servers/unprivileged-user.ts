/** PostgreSQL and PgBouncer do not run as root, so root starts them as `nobody`. */
export const unprivilegedUser = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
