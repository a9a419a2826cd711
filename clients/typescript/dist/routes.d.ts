import type { paths } from "./protocol.js";
type Having<Method extends "get" | "post"> = {
    [Route in keyof paths]: paths[Route] extends Record<Method, object> ? Route : never;
}[keyof paths];
type Json<Message> = Message extends {
    content: {
        "application/json": infer Value;
    };
} ? Value : never;
/** A route that reads. */
export type Query = Having<"get">;
/** A route that changes something. */
export type Action = Having<"post">;
export type QueryOf<Route extends Query> = NonNullable<paths[Route]["get"]["parameters"]["query"]>;
export type BodyOf<Route extends Action> = Json<paths[Route]["post"]["requestBody"]>;
export type AnswerOf<Route extends Query | Action> = Json<NonNullable<paths[Route]["get"] | paths[Route]["post"]>["responses"][200]>;
export {};
