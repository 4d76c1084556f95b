// Speech in and out, through the browser's own API. It only ever produces and reads text.

import { locale } from "../i18n.js";

const recogniser = () => window.SpeechRecognition ?? window.webkitSpeechRecognition;

export const canListen = () => Boolean(recogniser()) && isSecureContext;
export const canSpeak = () => "speechSynthesis" in window;

/** `onText` gets all that was heard so far. `onEnd` is called once, with the browser's error code if any. */
export function listen({ onText, onEnd }) {
  const recognition = new (recogniser())();
  let problem = null;
  Object.assign(recognition, {
    lang: locale(),
    continuous: true,
    interimResults: true,
    onresult: ({ results }) => onText(Array.from(results, (result) => result[0].transcript).join("")),
    onerror: ({ error }) => (problem = error === "aborted" ? null : error),
    onend: () => onEnd(problem),
  });
  recognition.start();
  return {
    stop: () => recognition.stop(),
    /** Drops words that are still on their way, which would overwrite an edit. */
    abort() {
      Object.assign(recognition, { onresult: null, onerror: null, onend: null }).abort();
      onEnd(null);
    },
  };
}

/** Prefers a voice on this device, since another would send the answer to the browser's maker. */
export function speak(text, language, onEnd) {
  hush();
  const lang = locale(language);
  const local = speechSynthesis.getVoices().filter((voice) => voice.localService);
  const voice = local.find((one) => one.lang === lang) ?? local.find((one) => one.lang.startsWith(lang.slice(0, 2)));
  const utterance = Object.assign(new SpeechSynthesisUtterance(text.replaceAll("_", " ")), { lang, voice: voice ?? null });
  utterance.onend = () => onEnd(false);
  utterance.onerror = ({ error }) => onEnd(!["canceled", "interrupted"].includes(error));
  speechSynthesis.speak(utterance);
}

export const hush = () => canSpeak() && speechSynthesis.cancel();
