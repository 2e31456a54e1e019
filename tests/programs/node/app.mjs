import OpenAI from "openai";

const timeout = process.argv[2] && Number(process.argv[2]) * 1000;
const reply = await new OpenAI({ timeout }).responses.create({ model: "main", input: "Hi" });
console.log(reply.output_text);
