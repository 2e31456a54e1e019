// Asks Anthropic for a stream, and falls back to Gemini's.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";

try {
  const request = { model: "any", max_tokens: 200, messages: [{ role: "user", content: "Hi" }] };
  console.log(await new Anthropic({ timeout: 20_000 }).messages.stream(request).finalText());
} catch (error) {
  let text = "";
  const stream = await new GoogleGenAI({}).models.generateContentStream({ model: "any", contents: "Hi" });
  for await (const chunk of stream) text += chunk.text ?? "";
  console.log(error.status, text);
}
