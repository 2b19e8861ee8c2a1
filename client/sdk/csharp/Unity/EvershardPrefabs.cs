#if UNITY_5_3_OR_NEWER
#nullable enable

using System;
using UnityEngine;

namespace Evershard
{
    /// <summary>Keeps a prefab's instance for each entity, as a child of this object.</summary>
    [RequireComponent(typeof(EvershardConnection))]
    public sealed class EvershardPrefabs : MonoBehaviour, IScene<EvershardEntity>
    {
        [SerializeField]
        [Tooltip("For the player's own character. If empty, the rules decide.")]
        private GameObject? _me = null;

        [SerializeField]
        [Tooltip("The first rule whose component an entity has decides.")]
        private Rule[] _rules = Array.Empty<Rule>();

        [NonSerialized]
        private EntityBinder<EvershardEntity>? _binder;

        /// <summary>An entity's instance, if it has one.</summary>
        public EvershardEntity? InstanceOf(Entity entity) => _binder?.InstanceOf(entity);

        EvershardEntity? IScene<EvershardEntity>.Create(Entity entity)
        {
            var prefab = entity.IsMe && _me != null ? _me : PrefabOf(entity);
            if (prefab == null)
            {
                return null;
            }
            var instance = Instantiate(prefab, transform);
            var bound = instance.TryGetComponent(out EvershardEntity own) ? own : instance.AddComponent<EvershardEntity>();
            (instance.name, bound.Entity) = (entity.ToString(), entity);
            return bound;
        }

        void IScene<EvershardEntity>.Move(EvershardEntity instance, System.Numerics.Vector3 position, System.Numerics.Quaternion rotation)
        {
            // The game may have destroyed it.
            if (instance != null)
            {
                instance.transform.localPosition = new Vector3(position.X, position.Y, position.Z);
                instance.transform.localRotation = new Quaternion(rotation.X, rotation.Y, rotation.Z, rotation.W);
            }
        }

        void IScene<EvershardEntity>.Remove(EvershardEntity instance)
        {
            if (instance != null)
            {
                Destroy(instance.gameObject);
            }
        }

        private GameObject? PrefabOf(Entity entity)
        {
            foreach (var rule in _rules)
            {
                if (entity.Has(rule.Component))
                {
                    return rule.Prefab;
                }
            }
            return null;
        }

        private void OnEnable() => _binder = new EntityBinder<EvershardEntity>(GetComponent<EvershardConnection>().Client, Axes.Unity, this);

        private void OnDisable() => _binder?.Dispose();

        [Serializable]
        private sealed class Rule
        {
            [Tooltip("A component's name, such as Hull.")]
            public string Component = "";

            public GameObject? Prefab = null;
        }
    }
}
#endif
