// Small applications on each JavaScript client, with its default retries.
// A line of input is a job, and a line of output is what came of it; see client_world.py.
import { createInterface } from "node:readline";

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

const model = "gpt-4o-mini";
const Order = z.object({ order: z.number(), note: z.string().nullable() });
const Refund = z.object({ order: z.number(), amount: z.number() });
const parameters = z.toJSONSchema(Refund);

const seen = (output, id) => (id.includes("waiting") ? { waiting: id } : { output });
const connect = (job) => new OpenAI({ baseURL: job.url, apiKey: job.key, defaultHeaders: job.headers });

async function openaiChat(job, refund) {
  const { completions } = connect(job).chat;
  const asked = { model, messages: [{ role: "user", content: job.prompt }], stream: job.stream };
  if (job.task === "tools") {
    const tools = [{ type: "function", function: { name: "refund", parameters, parse: JSON.parse, function: refund } }];
    return seen(await completions.runTools({ ...asked, tools }).finalContent(), "");
  }
  if (job.task === "json") asked.response_format = zodResponseFormat(Order, "order");
  const reply = await (job.stream ? completions.stream(asked).finalChatCompletion() : completions.parse(asked));
  const { parsed, content } = reply.choices[0].message;
  return seen(parsed ?? content, reply.id);
}

async function openaiResponses(job, refund) {
  const { responses } = connect(job);
  const asked = { model, input: [{ role: "user", content: job.prompt }] };
  if (job.task === "json") asked.text = { format: zodTextFormat(Order, "order") };
  if (job.task === "tools") asked.tools = [{ type: "function", name: "refund", parameters }];
  for (;;) {
    const reply = await (job.stream ? responses.stream(asked).finalResponse() : responses.parse(asked));
    const calls = reply.output.filter((item) => item.type === "function_call");
    if (!calls.length) return seen(reply.output_parsed ?? reply.output[0].content[0].text, reply.id);
    asked.input.push(...reply.output);
    for (const { call_id, arguments: given } of calls) {
      asked.input.push({ type: "function_call_output", call_id, output: refund(JSON.parse(given)) });
    }
  }
}

async function vercel(choose, job, refund) {
  const provider = createOpenAI({ baseURL: job.url, apiKey: job.key });
  const asked = { model: choose(provider), system: "Be brief.", prompt: job.prompt, headers: job.headers };
  if (job.task === "json") asked.output = Output.object({ schema: Order });
  if (job.task === "tools") {
    asked.tools = { refund: tool({ inputSchema: Refund, execute: refund }) };
    asked.stopWhen = stepCountIs(3);
  }
  const result = job.stream ? streamText({ ...asked, onError() {} }) : await generateText(asked);
  for await (const part of result.fullStream ?? []) if (part.type === "error") throw part.error;
  return seen(await result.output, (await result.response).id);
}

const applications = {
  "js-chat": openaiChat,
  "js-responses": openaiResponses,
  "vercel-default": vercel.bind(null, (provider) => provider(model)),
  "vercel-chat": vercel.bind(null, (provider) => provider.chat(model)),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { name, ...job } = JSON.parse(line);
  const ran = [];
  const refund = ({ order, amount }) => {
    ran.push([order, amount]);
    return `refunded ${amount}`;
  };
  const failed = (error) => ({ error: error.message, status: error.status ?? error.statusCode ?? null });
  console.log(JSON.stringify({ ...(await applications[name](job, refund).catch(failed)), ran }));
}
