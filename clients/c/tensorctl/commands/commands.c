#include "clients/c/tensorctl/commands/commands.h"

#define ANY SIZE_MAX
#define PRINTING (TAKES(PRECISION) | TAKES(FULL) | TAKES(JSON))
#define CALLING (TAKES(SESSION) | TAKES(STORE) | TAKES(NO_BATCH) | TAKES(FORMAT))
#define PROGRAM (TAKES(FILE) | TAKES(OUTPUT))
#define RUNNING (CALLING | PRINTING | TAKES(TO) | TAKES(QUIET))
#define LOADING (CALLING | TAKES(DURATION) | TAKES(CONCURRENCY) | TAKES(RATE) | TAKES(THREADS) | TAKES(JSON))

#define INPUTS                                                                                                   \
    "An input is NAME=JSON, NAME=WORD for a stored tensor or a dtype, NAME=@FILE for npy, safetensors, CSV or\n" \
    "JSON, or @FILE for all the tensors in a safetensors file. A FILE of - is stdin."

#define BAR "On a terminal, a bar fills as a yielded scalar named progress goes from 0 to 1."

static const char load_notes[] =
    "One request is sent first, to check it and to warm the daemon's caches. With --rate, latency counts from\n"
    "when a request was due, so it includes any wait for a connection. Replies come as JSON, or in --format.\n"
    "Ctrl-C prints the figures so far. The status is 1 if any request failed or was left unfinished.\n\n" INPUTS;

const struct command commands[] = {
    {"run", "[PROGRAM] [INPUT...]", "Run a program, and print what it yields and its outputs", run_program, 0,
     ANY, RUNNING | PROGRAM,
     "tensorctl run 'softmax(x)' x='[1,2,3]'\n"
     "tensorctl run -s demo 'h = relu(db @ q); best = argmax(h)' q='[1,2]' --store h\n"
     "echo 'x * 2' | tensorctl run - x=@db.npy --to twice.npy",
     "The program is the first word, or comes from -f, or with - or no word from stdin.\n"
     "Each yield is printed as it comes, and Ctrl-C stops the program.\n" BAR "\n" INPUTS},
    {"op", "OP [INPUT...]", "Call one op, and print its outputs", run_op, 1, ANY, RUNNING,
     "tensorctl op topk x='[3,9,1,7]' k=2\n"
     "tensorctl op -s demo sum x=db axis=0 --store totals",
     "--store takes a name for each of the op's outputs, in order.\n" INPUTS},
    {"call", "NAME [INPUT...]", "Run a stored program, and print its outputs", run_stored, 1, ANY, RUNNING,
     "tensorctl call -s demo search q='[1,2]' k=2", INPUTS},
    {"explain", "[PROGRAM] [INPUT...]", "Show how a program would run, and what costs time", explain_program,
     0, ANY,
     TAKES(SESSION) | TAKES(STORE) | TAKES(NO_BATCH) | PROGRAM | TAKES(STORED) | TAKES(PROFILE) | TAKES(JSON),
     "tensorctl explain 'softmax(x @ w)' 'x=float16[8,512]' 'w=float16[512,1000]'\n"
     "tensorctl explain -s demo --stored search q='[1,2]' k=2 --profile",
     "Nothing is stored. The program comes as it does for run, unless --stored names one.\n" INPUTS "\n"
     "NAME=DTYPE[SHAPE] gives only an input's type, and --profile then fills it with zeros."},
    {"put", "NAME FILE|FILE...", "Upload a tensor, or with no name bundles", put_tensors, 1, ANY,
     TAKES(SESSION) | TAKES(AS) | TAKES(DTYPE) | TAKES(SHAPE) | TAKES(FORMAT) | TAKES(SKIP) | TAKES(QUIET),
     "tensorctl put -s demo db db.npy\n"
     "tensorctl put -s demo model.safetensors --as float16\n"
     "printf '\\1\\2\\3\\4' | tensorctl put -s demo pixels - --dtype uint8 --shape 2,2",
     "The file's first bytes tell npy, npz, safetensors and JSON apart. Raw elements need --dtype and --shape.\n"
     "CSV needs the ending .csv or .tsv, or --format csv.\n"
     "Several bundles, such as a model's shards, go up in order, and the first that fails ends the command.\n"
     "Of two words, the first is a NAME unless it is a file of tensors. A FILE of - is stdin."},
    {"import", "NAME FILE", "Make an ONNX model a stored program, for call", import_model, 2, 2,
     TAKES(SESSION) | TAKES(AS) | TAKES(QUIET), "tensorctl import -s demo embed model.onnx --as float16",
     "External data is read from beside the file. It goes up as a tensor of its file's name, which is deleted\n"
     "once the model has copied it. A FILE of - is stdin."},
    {"get", "NAME|--all [FILE]", "Print a tensor, or download it", get_tensors, 0, 2,
     TAKES(SESSION) | TAKES(ALL) | TAKES(FORMAT) | TAKES(QUIET) | PRINTING,
     "tensorctl get -s demo db\n"
     "tensorctl get -s demo db copy.npy\n"
     "tensorctl get -s demo --all backup.safetensors",
     "The file's ending gives its format. An existing file is replaced only once all has come.\n"
     "A FILE of - is stdout."},
    {"tensors list", "", "List a session's tensors", list_tensors, 0, 0, TAKES(SESSION) | TAKES(JSON),
     "tensorctl tensors -s demo"},
    {"tensors delete", "NAME...", "Delete tensors", delete_tensors, 1, ANY, TAKES(SESSION),
     "tensorctl tensors delete -s demo db"},
    {"sessions list", "", "List the sessions", list_sessions, 0, 0, TAKES(JSON),
     "tensorctl sessions\ntensorctl sessions list --json"},
    {"sessions create", "[NAME]", "Create a session, or find it, and print its name", create_session, 0, 1,
     TAKES(BASE) | TAKES(TTL) | TAKES(MEMORY_LIMIT) | TAKES(DEFAULT_FLOAT) | TAKES(JSON),
     "tensorctl sessions create demo --memory-limit 2GiB\n"
     "tensorctl sessions create llm; tensorctl sessions create llm:alice --base llm --ttl 600\n"
     "export TENSORD_SESSION=$(tensorctl sessions create)",
     "A session with no name gets a random one, and goes when it has been idle for the daemon's --session-ttl.\n"
     "One that exists takes the settings that are given, so --base can swap a model's version."},
    {"sessions save", "NAME...", "Save sessions in the daemon's --state-dir", save_sessions, 1, ANY, 0,
     "tensorctl sessions save demo"},
    {"sessions delete", "NAME...", "Delete sessions, with all that they hold", delete_sessions, 1, ANY, 0,
     "tensorctl sessions delete demo"},
    {"programs list", "", "List a session's stored programs", list_programs, 0, 0,
     TAKES(SESSION) | TAKES(JSON), "tensorctl programs -s demo"},
    {"programs put", "NAME [PROGRAM] [DECLARATION...]", "Store a program, for call", put_program, 1, ANY,
     TAKES(SESSION) | TAKES(STORE) | TAKES(NO_BATCH) | PROGRAM,
     "tensorctl programs put -s demo search 'score, row = topk(db @ q, k=k)' 'q=float32[-1]' k",
     "Each input is declared as NAME=DTYPE[SHAPE], where -1 allows any extent, as NAME=DTYPE for any shape, or\n"
     "as NAME for a scalar. The program comes as it does for run."},
    {"programs get", "NAME", "Print a stored program", get_program, 1, 1, TAKES(SESSION) | TAKES(JSON),
     "tensorctl programs get -s demo search"},
    {"programs delete", "NAME...", "Delete stored programs", delete_programs, 1, ANY, TAKES(SESSION),
     "tensorctl programs delete -s demo search"},
    {"jobs list", "", "List a session's jobs", list_jobs, 0, 0, TAKES(SESSION) | TAKES(JSON),
     "tensorctl jobs -s demo"},
    {"jobs start", "NAME [PROGRAM] [INPUT...]", "Start a run that needs no connection", start_job, 1, ANY,
     RUNNING | PROGRAM | TAKES(STORED) | TAKES(FOLLOW),
     "tensorctl jobs start -s demo grow 'db = db * 2' --store db\n"
     "tensorctl jobs start -s demo best --stored search q='[1,2]' k=2 --follow",
     "The program comes as it does for run, unless --stored names one.\n" INPUTS},
    {"jobs get", "NAME", "Print a job's state, what it last yielded, and its error", get_job, 1, 1,
     TAKES(SESSION) | PRINTING, "tensorctl jobs get -s demo grow"},
    {"jobs follow", "NAME", "Show a job's progress until it ends, and print its outputs", follow_job, 1, 1,
     TAKES(SESSION) | PRINTING | TAKES(TO) | TAKES(FORMAT) | TAKES(QUIET),
     "tensorctl jobs follow -s demo best --to best.npz",
     "Progress goes to stderr. After Ctrl-C or --timeout the job goes on.\n" BAR},
    {"jobs delete", "NAME...", "Stop jobs with nothing stored, or free their results", delete_jobs, 1, ANY,
     TAKES(SESSION), "tensorctl jobs delete -s demo grow best"},
    {"ops", "[OP]", "List the ops, or describe one", show_ops, 0, 1, TAKES(JSON),
     "tensorctl ops | grep -i largest\ntensorctl ops topk"},
    {"load run", "[PROGRAM] [INPUT...]", "Load-test a program", load_program, 0, ANY, LOADING | PROGRAM,
     "tensorctl load run -s demo 'topk(db @ q, k=2)' q='[1,2]' --duration 1 --concurrency 64", load_notes,
     30},
    {"load op", "OP [INPUT...]", "Load-test an op", load_op, 1, ANY, LOADING,
     "tensorctl load op relu x='[-1,2]' -d 1 --threads 2 --json", load_notes, 30},
    {"load call", "NAME [INPUT...]", "Load-test a stored program", load_stored, 1, ANY, LOADING,
     "tensorctl load call -s demo search q='[1,2]' k=2 -d 1 --rate 200", load_notes, 30},
    {"info", "", "Print the daemon's version, device, memory and limits", show_info, 0, 0, TAKES(JSON),
     "tensorctl info"},
    {"health", "", "Check that the daemon and its device work", check_health, 0, 0, TAKES(READY),
     "tensorctl health --ready --timeout 2",
     "It needs no key, and ends with 0 or 1, as a container's HEALTHCHECK must.", 5},
    {0},
};
