/** With these variables, the CLI resolves every host name under .test to loopback, and no other name. */
export const INVENTED_HOSTS = {
  NODE_OPTIONS: `--import=${new URL('./invented-hosts-preload.js', import.meta.url).href}`,
};
