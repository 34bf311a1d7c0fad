<template>
  <label class="slider" :class="{ signed: low === -high }" :title="help">
    <span>{{ label }}</span>
    <output>{{ shown }}</output>
    <input type="range" :aria-label="label" :min="scale(low)" :max="scale(high)" :step="step" :value="scale(current)"
           @input="dragged = read($event)" @change="move(read($event))">
  </label>
</template>
<script>
module.exports = {
  data: () => ({ dragged: null }),
  watch: { value() { this.dragged = null; } },
  computed: {
    current() { return this.dragged === null ? this.value : this.dragged; },
    step() { return this.log ? "any" : this.high - this.low > 10 ? 0.5 : 0.01; },
    shown() { return this.high <= 1 ? this.current.toFixed(2) : Number(this.current.toPrecision(3)); },
  },
  methods: {
    scale(value) { return this.log ? Math.log(value) : value; },
    read({ target: { valueAsNumber } }) {
      const value = this.log ? Number(Math.exp(valueAsNumber).toPrecision(2)) : valueAsNumber;
      return Math.min(this.high, Math.max(this.low, value));
    },
  },
};
</script>
