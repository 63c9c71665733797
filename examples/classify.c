/* Names the likeliest class of a picture, which is a binary PPM file without comments. The model must take the pixels
 * as they are, and give float32:
 *
 *   classify examples/digits/digits.onnx picture.ppm
 */
#include <stdio.h>
#include <stdlib.h>
#include <tercel/tercel.h>

static void require(bool holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

static void check(tercel_status status) { require(status == TERCEL_OK, tercel_last_error()); }

static tercel_tensor* read_picture(const char* path) {
  FILE* file = fopen(path, "rb");
  int width = 0;
  int height = 0;
  require(file && fscanf(file, "P6 %5d %5d 255%*c", &width, &height) == 2, "cannot read the picture as a PPM file");

  const tercel_desc desc = {.type = TERCEL_UINT8, .shape = {3, {height, width, 3}}};
  tercel_tensor* picture = NULL;
  void* pixels = NULL;
  check(tercel_tensor_create(NULL, &desc, NULL, &picture));
  check(tercel_tensor_native_handle(picture, &pixels));
  require(fread(pixels, (size_t)width * 3, height, file) == (size_t)height, "the picture is truncated");
  fclose(file);
  return picture;
}

static void print_best(const tercel_tensor* output) {
  tercel_desc desc;
  check(tercel_tensor_desc(output, &desc));
  require(desc.type == TERCEL_FLOAT32 && desc.shape.rank == 2, "the model gives no list of float32 scores");

  tercel_mapping* mapping = NULL;
  void* data = NULL;
  check(tercel_tensor_map(output, TERCEL_READ, &mapping));
  check(tercel_mapping_data(mapping, &data));
  const float* scores = data;
  int best = 0;
  for (int i = 1; i < desc.shape.at[1]; ++i) best = scores[i] > scores[best] ? i : best;
  printf("class %d with score %.2f\n", best, scores[best]);
  tercel_release(mapping);
}

int main(int argc, char** argv) {
  require(argc == 3, "usage: classify MODEL PICTURE.ppm");
  tercel_model* model = NULL;
  tercel_image_input* input = NULL;
  tercel_session* session = NULL;
  check(tercel_model_load(argv[1], &model));
  check(tercel_image_input_create(model, 0, &(tercel_image_options){.antialias = true}, &input));
  check(tercel_session_create(tercel_image_input_model(input), NULL, &session));

  tercel_tensor* picture = read_picture(argv[2]);
  const tercel_tensor* output = NULL;
  check(tercel_session_bind_input(session, 0, picture));
  check(tercel_session_run(session));
  check(tercel_session_output(session, 0, &output));
  print_best(output);

  tercel_release(picture);
  tercel_release(session);
  tercel_release(input);
  tercel_release(model);
  return 0;
}
