// A link carries its code in the fragment, which reaches no server's or proxy's log.
function signIn() {
  const code = location.hash.slice(1);
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  form.elements.token.value = code;
  form.submit();
}
addEventListener("hashchange", signIn);
signIn();
