/* A text does not tell what `call("p")` runs, or which tensors lie under `model.h`. Once those are looked up,
 * it is parsed again with them, as an ordinary program with more operands. Sessions that see the same names
 * thus share that program, its plans and its batches. */
#include "server/api/stored_programs.h"

#include <string.h>

/* What a program linked to in one state of a session. It does not keep that program alive. */
struct link {
    struct cached cached;
    unsigned long ticket;
};

struct linking {
    struct execution *x;
    struct program_source source;
    struct callee_source *callees;
    struct member_source *members;
    int member_room;
    struct known_program *with_callees; /* retained */
    bool *is_bound;                     /* for each of its operands; a tensor beats a prefix */
    struct arena arena;
    bool failed;
};

bool link_parse(struct execution *x, bool may_block) {
    if (x->source.length > MAX_SENT_TEXT && !x->stored && !x->is_translated)
        return error_set(&x->req->err, ERR_TOO_LARGE,
                         "the program's text is past the limit of 1 MiB; send data as inputs");
    return (x->program = x->parsed =
                engine_program(&x->req->service->engine, &x->source, may_block, &x->req->err));
}

/* The first operand, from that dot on, that could be a prefix of the name. */
static const struct symbol *find_prefix(const struct syntax *syntax, int scope, const char *name,
                                        const char **dot) {
    while ((*dot = strchr(*dot + 1, '.'))) {
        const struct symbol *symbol = syntax_find_in(syntax, scope, name, (size_t)(*dot - name));
        if (symbol && symbol->may_be_prefix && symbol->operand >= 0) return symbol;
    }
    return NULL;
}

bool link_may_reach(const struct program *program, const char *name) {
    return *name && find_prefix(&program->syntax, 0, name, &(const char *){name});
}

static void *allocate(struct linking *l, size_t count, size_t size) {
    void *items = arena_array(&l->arena, count, size);
    if (!items) (void)error_no_memory(&l->x->req->err);
    return items;
}

static const char *keep(struct linking *l, const char *text) {
    char *copy = allocate(l, strlen(text) + 1, 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static bool read_callee(struct linking *l, const struct document *document, struct callee_source *callee) {
    struct request *req = l->x->req;
    json_t *declarations = json_object_get(document->root, "inputs"), *value;
    struct declared_input *inputs = allocate(l, json_object_size(declarations), sizeof *inputs);
    struct program_source source = {0};
    struct text lines = {0};
    bool ok = inputs && call_read_text(req, document, &lines, &source) &&
              request_charge(req, source.length) && (source.text = keep(l, source.text));
    text_clear(&lines);
    *callee = (struct callee_source){
        callee->name,           source.text,      source.length, inputs, 0, source.outputs,
        source.default_outputs, source.in_doubles};
    for (int i = 0; ok && i < source.outputs.count; i++)
        ok = (source.outputs.names[i] = keep(l, source.outputs.names[i]));
    const char *name;
    json_object_foreach (declarations, name, value) {
        ok =
            ok && (inputs->name = keep(l, name)) && declaration_read(document, value, &inputs->is, &req->err);
        inputs += ok;
        callee->input_count += ok;
    }
    return ok;
}

/* One that is missing is left for the tracer to refuse, if the run comes to it. */
static bool add_callee(struct linking *l, const char *name) {
    struct request *req = l->x->req;
    for (int i = 0; i < l->source.callee_count; i++)
        if (!strcmp(l->callees[i].name, name)) return true;
    struct stored_program *stored = session_read_program(req->session, name, &(struct error){0});
    if (!stored) return true;
    struct callee_source *callee = &l->callees[l->source.callee_count];
    struct stored_json *json = NULL;
    bool ok =
        (l->source.callee_count < MOST_CALLEES ||
         error_set(&req->err, ERR_TOO_LARGE,
                   "the program is past the limit of %d stored programs that it calls", MOST_CALLEES)) &&
        (json = stored_json_find(req, stored)) && (callee->name = keep(l, name)) &&
        read_callee(l, &json->document, callee);
    l->source.callee_count += ok;
    if (json) cached_release(&json->cached);
    stored_program_release(stored);
    return ok;
}

static bool add_callees_of(struct linking *l, const struct program *program) {
    for (int i = 0; l->x->req->session && i < program->called.count; i++)
        if (!add_callee(l, program->called.items[i])) return false;
    return true;
}

static bool find_callees(struct linking *l) {
    struct request *req = l->x->req;
    struct engine *engine = &req->service->engine;
    bool ok = (l->source.callees = l->callees = allocate(l, MOST_CALLEES, sizeof *l->callees)) &&
              add_callees_of(l, &l->x->parsed->program);
    for (int i = 0; ok && i < l->source.callee_count; i++) {
        struct program_source alone = {l->callees[i].text, l->callees[i].length, .meter = l->source.meter};
        struct known_program *known = engine_program(engine, &alone, true, &req->err);
        ok = known && add_callees_of(l, &known->program);
        if (known) cached_release(&known->cached);
    }
    return ok && (l->with_callees = engine_program(engine, &l->source, true, &req->err));
}

static void add_member(struct linking *l, int scope, const char *name) {
    if (l->source.member_count == l->member_room) {
        struct member_source *grown =
            allocate(l, (size_t)(l->member_room = 2 * l->member_room + 64), sizeof *grown);
        if ((l->failed = !grown)) return;
        if (l->members) memcpy(grown, l->members, (size_t)l->source.member_count * sizeof *grown);
        l->source.members = l->members = grown;
    }
    l->members[l->source.member_count] = (struct member_source){scope, keep(l, name)};
    l->failed = !l->members[l->source.member_count++].name;
}

static void offer_in(struct linking *l, int scope, const char *name) {
    const struct symbol *prefix;
    const char *dot = name;
    while (!l->failed && *name && (prefix = find_prefix(&l->with_callees->program.syntax, scope, name, &dot)))
        if (!l->is_bound[prefix->operand]) return add_member(l, scope, name);
}

static void offer(void *context, const char *name) {
    struct linking *l = context;
    const struct syntax *syntax = &l->with_callees->program.syntax;
    for (int unit = 0; strchr(name, '.') && unit < syntax->units.count; unit++)
        offer_in(l, syntax->units.items[unit].scope, name);
}

static bool find_bound(struct linking *l) {
    const struct execution *x = l->x;
    const struct program *program = &l->with_callees->program;
    size_t count = (size_t)program_operand_count(program);
    struct binding *bindings = allocate(l, count, sizeof *bindings);
    if (!bindings || !(l->is_bound = allocate(l, count, sizeof *l->is_bound))) return false;
    for (size_t i = 0; i < count; i++) bindings[i].name = program_operand_name(program, (int)i);
    if (x->req->session && !session_read(x->req->session, bindings, count, &x->req->err)) return false;
    for (size_t i = 0; i < count; i++) {
        l->is_bound[i] = bindings[i].tensor;
        tensor_release(bindings[i].tensor);
    }
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        const struct symbol *symbol = syntax_find(&program->syntax, input->name);
        if (symbol && symbol->operand >= 0) l->is_bound[symbol->operand] = true;
    }
    return true;
}

static int by_scope_then_name(const void *a, const void *b) {
    const struct member_source *first = a, *second = b;
    return first->scope != second->scope ? first->scope - second->scope : strcmp(first->name, second->name);
}

/* In one order and each once, wherever along the chain they are. */
static bool find_members(struct linking *l) {
    const struct execution *x = l->x;
    int count = 0;
    if (!find_bound(l)) return false;
    for (size_t i = 0; i < x->input_count; i++) offer_in(l, 0, x->inputs[i].name);
    if (x->req->session) session_visit_names(x->req->session, offer, l);
    if (l->failed || !l->members) return !l->failed;
    qsort(l->members, (size_t)l->source.member_count, sizeof *l->members, by_scope_then_name);
    for (int i = 0; i < l->source.member_count; i++)
        if (!count || by_scope_then_name(&l->members[count - 1], &l->members[i]))
            l->members[count++] = l->members[i];
    l->source.member_count = count;
    return true;
}

static struct known_program *link_anew(struct execution *x) {
    struct linking l = {x, x->source};
    l.source.ticket = NULL; /* it is for the text as it stands */
    struct known_program *linked =
        find_callees(&l) && find_members(&l)
            ? engine_program(&x->req->service->engine, &l.source, true, &x->req->err)
            : NULL;
    if (l.with_callees) cached_release(&l.with_callees->cached);
    arena_clear(&l.arena);
    return linked;
}

static void destroy_link(struct cached *cached) {
    free(CONTAINER_OF(cached, struct link, cached));
}

/* Takes the key. It only saves time, so it cannot fail. */
static void remember(struct service *service, struct text *key, const struct known_program *linked) {
    struct link *link = key->failed ? NULL : host_alloc(sizeof *link);
    if (!link) return;
    *link =
        (struct link){{.key = *key, .bytes = sizeof *link, .destroy = destroy_link}, linked->cached.ticket};
    *key = (struct text){0};
    cached_release(cache_take(&service->links, &link->cached));
}

static struct known_program *recall(struct service *service, const struct text *key) {
    struct cached *link = key->failed ? NULL : cache_find(&service->links, key);
    if (!link) return NULL;
    struct cached *program =
        cache_recall(&service->engine.programs, CONTAINER_OF(link, struct link, cached)->ticket);
    if (!program) cache_forget(&service->links, link);
    cached_release(link);
    return program ? CONTAINER_OF(program, struct known_program, cached) : NULL;
}

static struct chain_stamp stamp_of(const struct execution *x) {
    return x->req->session ? session_stamp(x->req->session) : (struct chain_stamp){0};
}

static bool is_current(const struct execution *x, struct chain_stamp stamp) {
    return stamp_of(x).newest == stamp.newest;
}

/* Retained. NULL with no error if it would have to block. */
static struct known_program *find_linked(struct execution *x, struct chain_stamp stamp, bool may_block) {
    struct text key = {0};
    text_append(&key, &x->parsed->origin.serial, sizeof x->parsed->origin.serial);
    text_append(&key, &stamp, sizeof stamp);
    for (size_t i = 0; i < x->input_count; i++)
        text_append(&key, x->inputs[i].name, strlen(x->inputs[i].name) + 1);
    struct known_program *linked = recall(x->req->service, &key);
    if (!linked && may_block && (linked = link_anew(x)) && is_current(x, stamp))
        remember(x->req->service, &key, linked);
    text_clear(&key);
    return linked;
}

static bool may_need_link(const struct execution *x) {
    const struct program *program = &x->parsed->program;
    if (x->program != x->parsed || x->has_member_inputs) return true;
    for (int i = 0; x->req->session && i < x->operand_count; i++)
        if (!x->operands[i].kind && program->syntax.operands.items[i]->may_be_prefix) return true;
    return program->called.count && x->req->session;
}

/* Takes the reference. True if the program is now another. */
static bool adopt(struct execution *x, struct known_program *linked) {
    bool differs = linked != x->program;
    if (differs) inputs_let_go(x);
    if (x->program != x->parsed) cached_release(&x->program->cached);
    if (linked == x->parsed) cached_release(&linked->cached);
    x->program = linked;
    return differs;
}

/* The names are read apart from the tensors, so it looks again if any has come or gone in between. */
enum link_outcome link_and_hold(struct execution *x, bool may_block) {
    if (!inputs_hold_stored(x)) return LINK_FAILED;
    while (may_need_link(x)) {
        struct chain_stamp stamp = stamp_of(x);
        struct known_program *linked = find_linked(x, stamp, may_block);
        if (!linked) return inputs_let_go(x), x->req->err.code ? LINK_FAILED : LINK_MUST_BLOCK;
        if (!adopt(x, linked)) break;
        if (!inputs_assign(x) || !inputs_hold_stored(x)) return LINK_FAILED;
        if (is_current(x, stamp)) break;
    }
    return inputs_check_members(x) ? LINK_HELD : LINK_FAILED;
}
