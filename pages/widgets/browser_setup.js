// What a shared app needs of the browser, and Streamlit has no option for.
if (!window.leaflensIsSetUp) {
  window.leaflensIsSetUp = true;

  // Over plain HTTP there is no live camera, so these upload controls open the phone's own.
  const markCameraInputs = () => {
    const selector = "[class*=st-key-phone-camera] input[type=file]:not([capture])";
    for (const input of document.querySelectorAll(selector)) {
      input.accept = "image/*";
      input.setAttribute("capture", "environment");
    }
  };
  new MutationObserver(markCameraInputs).observe(document.body, { childList: true, subtree: true });
  markCameraInputs();

  // A restart changes the access code. Reloading shows the page that asks for it.
  const checkAccess = async () => {
    const response = await fetch("/_stcore/host-config", { cache: "no-store" }).catch(() => null);
    if (response?.status === 401) location.reload();
  };
  setInterval(checkAccess, 4000);
}
