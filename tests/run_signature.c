/* Runs one signature of a SavedModel through TensorFlow's C API, with no Python in the process.
 *
 *   run_signature MODEL_VERSION INPUT_TENSOR OUTPUT_TENSOR N H W C < float32 images > output
 *
 * The first line on standard error is TensorFlow's version.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(const TF_Status *status) {
  if (TF_GetCode(status) != TF_OK) fail(TF_Message(status));
}

/* A SignatureDef names a tensor as "operation:index". */
static TF_Output find_tensor(TF_Graph *graph, char *name) {
  char *colon = strrchr(name, ':');
  if (!colon) fail("a tensor's name needs a colon");
  *colon = '\0';
  TF_Output tensor = {TF_GraphOperationByName(graph, name), atoi(colon + 1)};
  if (!tensor.oper) fail("no such operation");
  return tensor;
}

int main(int argc, char **argv) {
  if (argc != 8) fail("usage: run_signature MODEL_VERSION INPUT OUTPUT N H W C");
  fprintf(stderr, "%s\n", TF_Version());

  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  const char *tag = "serve";
  TF_Session *session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag,
                                                     1, graph, NULL, status);
  check(status);

  int64_t shape[4];
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < 4; axis++) bytes *= shape[axis] = atoll(argv[4 + axis]);
  TF_Tensor *images = TF_AllocateTensor(TF_FLOAT, shape, 4, bytes);
  if (fread(TF_TensorData(images), 1, bytes, stdin) != bytes) fail("too few input bytes");

  TF_Output input = find_tensor(graph, argv[2]), output = find_tensor(graph, argv[3]);
  TF_Tensor *result = NULL;
  TF_SessionRun(session, NULL, &input, &images, 1, &output, &result, 1, NULL, 0, NULL, status);
  check(status);
  fwrite(TF_TensorData(result), 1, TF_TensorByteSize(result), stdout);

  TF_CloseSession(session, status);
  check(status);
  return 0;
}
