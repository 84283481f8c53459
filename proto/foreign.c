#include "proto/foreign.h"

#include "proto/safetensors.h"

#include <string.h>

#define FROM_PYTORCH                                                                               \
    "a PyTorch checkpoint, which is a pickle; load it with torch.load and write its tensors with " \
    "safetensors.torch.save_file"
#define FROM_ARRAYS "write its arrays with numpy.savez or as safetensors"
#define UNPACK "; unpack it, and send the npy, npz or safetensors file inside"
#define PICKLE "a Python pickle, which tensord does not run; load it in Python and " FROM_ARRAYS
#define DECODE " image; decode it, and send its pixels as npy or raw bytes"
#define AT(offset, magic) offset, magic, sizeof(magic) - 1

/* The first that matches counts. */
static const struct signature {
    size_t offset;
    const char *magic;
    size_t length;
    const char *verdict;
} signatures[] = {
    {AT(0, "version https://git-lfs"),
     "a Git LFS pointer, and not the file that it stands for; fetch that with git lfs pull"},
    {AT(0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), FROM_PYTORCH},
    {AT(0, "\x80\x02"), PICKLE},
    {AT(0, "\x80\x03"), PICKLE},
    {AT(0, "\x80\x04"), PICKLE},
    {AT(0, "\x80\x05"), PICKLE},
    {AT(0, "\x89HDF\r\n"), "an HDF5 file; read it with h5py and " FROM_ARRAYS},
    {AT(0, "MATLAB 5.0"), "a MATLAB file; read it with scipy.io.loadmat and " FROM_ARRAYS},
    {AT(0, "MATLAB 7.3"), "a MATLAB file in HDF5; read it with h5py and " FROM_ARRAYS},
    {AT(0, "CDF\x01"), "a NetCDF file; read it with xarray and " FROM_ARRAYS},
    {AT(0, "CDF\x02"), "a NetCDF file; read it with xarray and " FROM_ARRAYS},
    {AT(0, "PAR1\x15"), "a Parquet file; read it with pyarrow and " FROM_ARRAYS},
    {AT(0, "ARROW1\0"), "an Arrow file; read it with pyarrow and " FROM_ARRAYS},
    {AT(0, "\x1f\x8b"), "compressed with gzip" UNPACK},
    {AT(0, "\x28\xb5\x2f\xfd"), "compressed with zstd" UNPACK},
    {AT(0, "\3757zXZ"), "compressed with xz" UNPACK},
    {AT(0, "7z\xbc\xaf"), "a 7z archive" UNPACK},
    {AT(0, "\x89PNG"), "a PNG" DECODE},
    {AT(0, "\xff\xd8\xff"), "a JPEG" DECODE},
    {AT(0, "%PDF-"), "a PDF document; send tensors as JSON, npy, npz or safetensors"},
};

/* These marks could also be a program's text, which has no NUL. */
static const struct signature binary_signatures[] = {
    {AT(0, "GGUF"),
     "a GGUF file; send the model's safetensors files, or read it with the gguf package and " FROM_ARRAYS},
    {AT(4, "TFL3"), "a TensorFlow Lite model; take its weights out and " FROM_ARRAYS},
    {AT(257, "ustar"), "a tar archive" UNPACK},
};

static const struct member {
    const char *ending, *verdict;
} members[] = {
    {"data.pkl", FROM_PYTORCH},
    {".weights.h5", "a Keras model; load it with keras and " FROM_ARRAYS},
    {"[Content_Types].xml", "an Office document; read it with pandas and " FROM_ARRAYS},
    {".safetensors", "a zip archive" UNPACK},
    {".npz", "a zip archive" UNPACK},
};

static bool refuse(const char *verdict, struct error *err) {
    return error_set(err, ERR_INVALID_REQUEST, "the body is %s", verdict);
}

bool foreign_check_member(const char *name, size_t length, struct error *err) {
    for (const struct member *member = members; member < members + COUNT(members); member++) {
        size_t ending = strlen(member->ending);
        if (length >= ending && !memcmp(name + length - ending, member->ending, ending))
            return refuse(member->verdict, err);
    }
    return true;
}

/* A checkpoint is known by its first member, long before its gigabytes have come. */
static bool check_first_member(const char *bytes, size_t length, struct error *err) {
    enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
    uint16_t name_length;
    if (length < NAME_AT || memcmp(bytes, "PK\3\4", 4) != 0) return true;
    memcpy(&name_length, bytes + NAME_LENGTH_AT, sizeof name_length);
    return name_length > length - NAME_AT || foreign_check_member(bytes + NAME_AT, name_length, err);
}

static bool check_signatures(const struct signature *list, size_t count, const char *bytes, size_t length,
                             struct error *err) {
    for (const struct signature *s = list; s < list + count; s++)
        if (length >= s->offset + s->length && bytes[s->offset] == *s->magic &&
            !memcmp(bytes + s->offset, s->magic, s->length))
            return refuse(s->verdict, err);
    return true;
}

static bool is_markup(const char *bytes, size_t length) {
    size_t at = length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < length && bytes[at] && strchr(" \t\r\n", bytes[at])) at++;
    return at + 1 < length && bytes[at] == '<' && (bytes[at + 1] == '!' || bytes[at + 1] >= '?');
}

/* The version of the format, and then the producer's name or the graph, as protobuf writes them. */
static bool is_onnx(const char *bytes, size_t length) {
    return length >= 3 && bytes[0] == 0x08 && bytes[1] > 0 && bytes[1] < 32 &&
           (bytes[2] == 0x12 || bytes[2] == 0x3a);
}

static bool is_bzip2(const char *bytes, size_t length) {
    return length > 10 && !memcmp(bytes, "BZh", 3) && !memcmp(bytes + 4, "1AY&SY", 6);
}

bool foreign_check(const char *bytes, size_t length, struct error *err) {
    length = LESSER(length, FOREIGN_PREFIX);
    if (!length || safetensors_has_magic(bytes, length)) return true; /* which opens with any number */
    if (is_markup(bytes, length))
        return refuse(
            "an HTML or XML page, as a failed download leaves; fetch the file itself, or send application/json",
            err);
    if (is_onnx(bytes, length)) return refuse("an ONNX model; PUT it to a session's /programs/NAME", err);
    if (is_bzip2(bytes, length)) return refuse("compressed with bzip2" UNPACK, err);
    if (!memcmp(bytes, "PK", LESSER(length, 2))) return check_first_member(bytes, length, err);
    return check_signatures(signatures, COUNT(signatures), bytes, length, err) &&
           (!memchr(bytes, '\0', length) ||
            check_signatures(binary_signatures, COUNT(binary_signatures), bytes, length, err));
}
