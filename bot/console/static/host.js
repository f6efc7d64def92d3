// What the page needs from around it: Teams' sign-in and theme, or under `dev` a name in the address.

const teams = window.microsoftTeams;

export async function start() {
  if (!teams) return;
  const follow = (theme) => (document.documentElement.dataset.theme = theme);
  await teams.app.initialize().catch(() => Promise.reject(new Error("Open this page in Teams.")));
  follow((await teams.app.getContext()).app.theme);
  teams.app.registerOnThemeChangeHandler(follow);
  teams.app.notifySuccess();
}

async function token() {
  try {
    return await teams.authentication.getAuthToken();
  } catch (error) {
    throw new Error(`Teams did not sign you in (${error.message ?? error}). Its administrator can check the app's registration.`);
  }
}

export async function send(path, query = {}, method = "GET") {
  const as = new URLSearchParams(location.search).get("as");
  const headers = teams ? {Authorization: `Bearer ${await token()}`} : {};
  const response = await fetch(`api/${path}?${new URLSearchParams({...query, ...(as && {as})})}`, {method, headers});
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path, query) => (await send(path, query)).json();
