// Small applications on each JavaScript client, with its default retries.
// A line of input is a job, and a line of output is what came of it; see client_world.py.
import { createInterface } from "node:readline";

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { z } from "zod";

const model = "handraise";
const Order = z.object({ order: z.number(), note: z.string().nullable() });
const inputs = {
  get_order: z.object({ order: z.number() }),
  refund: z.object({ order: z.number(), amount: z.number() }),
};
const described = Object.entries(inputs).map(([name, input]) => ({ name, parameters: z.toJSONSchema(input) }));

const seen = (output, id) => (id.includes("waiting") ? { waiting: id } : { output });
const connect = (job) => new OpenAI({ baseURL: job.url, apiKey: job.key, defaultHeaders: job.headers });

async function openaiChat(job, tools, messages) {
  const { completions } = connect(job).chat;
  const asked = { model, messages, stream: job.stream };
  if (job.task === "tools") {
    asked.tools = described.map((each) => ({
      type: "function",
      function: { ...each, parse: JSON.parse, function: tools[each.name] },
    }));
    const runner = completions.runTools(asked);
    return seen(await runner.finalContent().finally(() => messages.splice(0, Infinity, ...runner.messages)), "");
  }
  if (job.task === "json") asked.response_format = zodResponseFormat(Order, "order");
  const reply = await (job.stream ? completions.stream(asked).finalChatCompletion() : completions.parse(asked));
  const { parsed, content } = reply.choices[0].message;
  return seen(parsed ?? content, reply.id);
}

async function openaiResponses(job, tools, input) {
  const { responses } = connect(job);
  const asked = { model, input };
  if (job.task === "json") asked.text = { format: zodTextFormat(Order, "order") };
  if (job.task === "tools") asked.tools = described.map((each) => ({ type: "function", ...each }));
  for (;;) {
    const reply = await (job.stream ? responses.stream(asked).finalResponse() : responses.parse(asked));
    const calls = reply.output.filter((item) => item.type === "function_call");
    if (!calls.length) return seen(reply.output_parsed ?? reply.output[0].content[0].text, reply.id);
    input.push(...reply.output);
    for (const { call_id, name, arguments: given } of calls) {
      input.push({ type: "function_call_output", call_id, output: tools[name](JSON.parse(given)) });
    }
  }
}

async function vercel(choose, job, tools, messages) {
  const provider = createOpenAI({ baseURL: job.url, apiKey: job.key });
  const asked = { model: choose(provider), system: "Be brief.", messages: [...messages], headers: job.headers };
  if (job.task === "json") asked.output = Output.object({ schema: Order });
  if (job.task === "tools") {
    const runnable = ([name, inputSchema]) => [name, tool({ inputSchema, execute: tools[name] })];
    asked.tools = Object.fromEntries(Object.entries(inputs).map(runnable));
    asked.stopWhen = stepCountIs(4);
    asked.onStepFinish = (step) => messages.splice(asked.messages.length, Infinity, ...step.response.messages);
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

const stopped = new Map();

for await (const line of createInterface({ input: process.stdin })) {
  const { name, ...job } = JSON.parse(line);
  const messages = stopped.get(job.prompt) ?? [{ role: "user", content: job.prompt }];
  stopped.delete(job.prompt);
  const ran = [];
  const tools = {
    get_order({ order }) {
      ran.push([order]);
      return "lost";
    },
    refund({ order, amount }) {
      ran.push([order, amount]);
      return `refunded ${amount}`;
    },
  };
  const failed = (error) => {
    stopped.set(job.prompt, messages);
    return { error: error.message, status: error.status ?? error.statusCode ?? null };
  };
  console.log(JSON.stringify({ ...(await applications[name](job, tools, messages).catch(failed)), ran }));
}
