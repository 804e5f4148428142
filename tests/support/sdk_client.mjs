// Usage: node sdk_client.mjs NODE_MODULES_PARENT API BASE_URL TOKEN MODEL PROMPT_SIZE
// Makes one call with an official SDK, with its default retry settings, and prints the outcome.
import { createRequire } from "node:module";

const [packageDirectory, api, baseURL, apiKey, model, promptSize] = process.argv.slice(2);
const require = createRequire(`${packageDirectory}/`);
const prompt = "x".repeat(Number(promptSize));
const messages = [{ role: "user", content: prompt }];

function createOpenAIClient() {
  const { OpenAI } = require("openai");
  return new OpenAI({ baseURL: `${baseURL}/v1`, apiKey });
}

function createAnthropicClient() {
  const { Anthropic } = require("@anthropic-ai/sdk");
  return new Anthropic({ baseURL, apiKey });
}

const calls = {
  chat: () => createOpenAIClient().chat.completions.create({ model, messages }),
  responses: () => createOpenAIClient().responses.create({ model, input: prompt }),
  messages: () => createAnthropicClient().messages.create({ model, messages, max_tokens: 16 }),
};

try {
  console.log(`ok ${(await calls[api]()).id}`);
} catch (error) {
  console.log(`error ${error.status ?? "transport"} ${error.headers?.get("avpol-rule") ?? "-"}`);
  console.error(error);
}
