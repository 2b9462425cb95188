// The memory behind all the xpm_memory_* models. Its two ports may differ in width, so it is stored
// as an array of grains: pieces small enough that every access covers a whole number of them.
module xclhost_memory #(
    parameter int Size = 2048,
    parameter int AddressBitsA = 6, WriteBitsA = 32, ByteBitsA = 32, ReadBitsA = 32, LatencyA = 2,
    parameter int AddressBitsB = 6, WriteBitsB = 32, ByteBitsB = 32, ReadBitsB = 32, LatencyB = 2,
    parameter ModeA = "read_first", ModeB = "read_first", ResetA = "0", ResetB = "0",
    parameter File = "none", Contents = ""
) (
    input  logic                            clka, ena, rsta, regcea,
    input  logic [WriteBitsA/ByteBitsA-1:0] wea,
    input  logic [        AddressBitsA-1:0] addra,
    input  logic [          WriteBitsA-1:0] dina,
    output logic [           ReadBitsA-1:0] douta,

    input  logic                            clkb, enb, rstb, regceb,
    input  logic [WriteBitsB/ByteBitsB-1:0] web,
    input  logic [        AddressBitsB-1:0] addrb,
    input  logic [          WriteBitsB-1:0] dinb,
    output logic [           ReadBitsB-1:0] doutb
);
  `include "xclhost_xpm.svh"

  // A port's address counts its read words or its write words, whichever are narrower. The initial
  // contents are given in the narrowest words of either port.
  localparam int StepA = WriteBitsA < ReadBitsA ? WriteBitsA : ReadBitsA;
  localparam int StepB = WriteBitsB < ReadBitsB ? WriteBitsB : ReadBitsB;
  localparam int Grain = StepA < StepB ? StepA : StepB;
  localparam int Grains = Size / Grain;

  // verilator lint_off MULTIDRIVEN
  logic [Grain-1:0] grains[Grains];
  // verilator lint_on MULTIDRIVEN

  // `Contents` is hexadecimal words, with commas between them.
  initial begin
    automatic string listed = $sformatf("%0s", Contents);
    automatic int word = 0;
    foreach (grains[i]) grains[i] = '0;
    for (int i = 0; i < listed.len() && word < Grains; i++) begin
      if (listed[i] == ",") word++;
      else if (listed[i] > " ") grains[word] = Grain'({grains[word], 4'(listed[i]) + (listed[i] > "9" ? 4'd9 : 4'd0)});
    end
    if (!is(text_t'(File), "none")) $readmemh(File, grains);
  end

  `define XCLHOST_PORT(p, P) \
  if (1) begin : g_port_``p \
    localparam int Lane = ByteBits``P < Grain ? ByteBits``P : Grain; \
    localparam bit KeepsOutput = is(text_t'(Mode``P), "no_change"), ShowsNew = is(text_t'(Mode``P), "write_first"); \
    localparam logic [ReadBits``P-1:0] Cleared = ReadBits``P'(from_hex(text_t'(Reset``P))); \
    logic [ReadBits``P-1:0] found, latched = Cleared, staged, last = Cleared; \
    int read_at, write_at; \
    assign read_at = int'(addr``p) / (ReadBits``P / Step``P) * (ReadBits``P / Grain); \
    assign write_at = int'(addr``p) / (WriteBits``P / Step``P) * (WriteBits``P / Grain); \
    always_comb begin \
      for (int i = 0; i < ReadBits``P / Grain; i++) found[Grain*i+:Grain] = grains[read_at+i]; \
      for (int at = 0; ShowsNew && at < WriteBits``P && at < ReadBits``P; at += Lane) \
        if (we``p[at/ByteBits``P]) found[at+:Lane] = din``p[at+:Lane]; \
    end \
    for (genvar at = 0; at < WriteBits``P; at += Lane) begin : g_lane \
      always @(posedge clk``p) \
        if (en``p && we``p[at/ByteBits``P]) grains[write_at+at/Grain][at%Grain+:Lane] <= din``p[at+:Lane]; \
    end \
    xclhost_delay #(ReadBits``P, Latency``P > 2 ? Latency``P - 2 : 0) stages (clk``p, latched, staged); \
    always @(posedge clk``p) begin \
      if (rst``p && Latency``P == 1) latched <= Cleared; \
      else if (en``p && !(KeepsOutput && we``p != 0)) latched <= found; \
      if (rst``p) last <= Cleared; \
      else if (regce``p) last <= staged; \
    end \
    assign dout``p = Latency``P == 0 ? found : Latency``P == 1 ? latched : last; \
  end

  `XCLHOST_PORT(a, A)
  `XCLHOST_PORT(b, B)
  `undef XCLHOST_PORT
endmodule
